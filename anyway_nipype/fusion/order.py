"""How many components a modality holds: the eigenvalues that stand clear of its own noise."""

from dataclasses import dataclass

import numpy as np

from anyway_nipype.fusion.matrix import CentredMatrix

MAX_ORDER = 40
SUBJECTS_PER_COMPONENT = 4
FEATURES_PER_COMPONENT = 3
MAX_SUBJECTS = 1000  # keeps the cost from growing with the cohort
MARGIN = 5  # in units of the largest noise eigenvalue's fluctuation


@dataclass(frozen=True)
class OrderEstimate:
    order: int
    eigenvalues: np.ndarray  # as fractions of the variance, as far as the cap
    thresholds: np.ndarray  # what each had to exceed
    capped: bool


def order_cap(n_subjects: int, n_features: int) -> int:
    return max(1, min(MAX_ORDER, n_subjects // SUBJECTS_PER_COMPONENT, n_features // FEATURES_PER_COMPONENT))


def estimate_order(matrix: CentredMatrix, n_linked_subjects: int | None = None) -> OrderEstimate:
    """The last eigenvalue that exceeds the upper edge of the spectrum below it."""
    matrix = _even_sample(matrix)
    eigenvalues = np.linalg.eigvalsh(matrix.gram())[::-1][: max(1, matrix.max_rank)].clip(0)
    eigenvalues /= eigenvalues.sum() or 1
    freedom = min(n_linked_subjects or np.inf, matrix.shape[0]) - matrix.design_basis.shape[1] + 1
    cap = order_cap(int(freedom), matrix.shape[1])
    rounding = 1e-6 * eigenvalues[0]
    thresholds = np.array([_noise_edge(eigenvalues[index + 1 :]) + rounding for index in range(cap)])
    order = int(np.flatnonzero(eigenvalues[:cap] > thresholds).max(initial=0)) + 1
    return OrderEstimate(order, eigenvalues[:cap], thresholds, capped=order == cap)


def _noise_edge(eigenvalues: np.ndarray) -> float:
    """The edge of the Marchenko-Pastur law with these eigenvalues' first three moments, plus a margin.

    Smooth noise has fewer effective features than features, so its eigenvalues spread wider. Taking the
    spread from the eigenvalues themselves corrects for that with no knowledge of the features' geometry.
    """
    if len(eigenvalues) < 2 or not eigenvalues.std():
        return float(eigenvalues.sum())
    deviations, spread = eigenvalues - eigenvalues.mean(), eigenvalues.std()
    reach = 2 * spread + max(0, (deviations**3).mean() / spread**2)
    return float(eigenvalues.mean() + reach * (1 + MARGIN / 2 * len(eigenvalues) ** (-2 / 3)))


def _even_sample(matrix: CentredMatrix) -> CentredMatrix:
    """Few enough subjects for a full spectrum, chosen without regard to their order."""
    probe = np.random.default_rng(0).standard_normal((1, matrix.shape[1]))
    ranks = np.argsort(matrix.project(probe - probe.mean())[:, 0])
    if min(matrix.shape) <= MAX_SUBJECTS:
        return matrix
    return matrix.subset(np.sort(ranks[np.linspace(0, len(ranks) - 1, MAX_SUBJECTS).astype(int)]))
