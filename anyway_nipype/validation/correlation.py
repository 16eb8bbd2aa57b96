"""Sampling error of a correlation."""

import numpy as np
from scipy import special


def fisher_interval(r: np.ndarray, degrees_of_freedom: float) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval. `degrees_of_freedom` is N less the number of means and confounds removed."""
    z = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))
    margin = special.ndtri(0.975) / np.sqrt(degrees_of_freedom - 2) if degrees_of_freedom > 2 else np.inf
    return np.tanh(z - margin), np.tanh(z + margin)


def pair_values(matrices: np.ndarray) -> np.ndarray:
    """K x pairs, from K x M x M: the pairs (1, 2), (1, 3), ..., (2, 3), ..."""
    first, second = np.triu_indices(matrices.shape[-1], 1)
    return matrices[..., first, second]


def pair_matrices(values: np.ndarray, n_modalities: int) -> np.ndarray:
    """The inverse of `pair_values`, with NaN on the diagonals."""
    first, second = np.triu_indices(n_modalities, 1)
    matrices = np.full((len(values), n_modalities, n_modalities), np.nan)
    matrices[:, first, second] = matrices[:, second, first] = values
    return matrices
