"""The simulations of section III of the aNy-way ICA paper, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import signal, special

PAPER_FEATURES = (31064, 17420, 4444)
EEG_AUTOCORRELATION = 0.85
EEGReading = Literal["marginal", "filtered", "gaussian"]


@dataclass(frozen=True)
class Simulation:
    data: list[np.ndarray]
    sources: list[np.ndarray]
    loadings: list[np.ndarray]


def standardize_rows(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


def linked_loadings(
    n_subjects: int,
    n_components: Sequence[int],
    rng: np.random.Generator,
    n_links: int | None = None,
    r_range: tuple[float, float] = (0.2, 0.8),
) -> list[np.ndarray]:
    """Gaussian loadings whose first `n_links` columns correlate across modalities."""
    loadings = [rng.standard_normal((n_subjects, order)) for order in n_components]
    for link in range(min(n_components) if n_links is None else n_links):
        factor = np.linalg.cholesky(_link_correlation(len(loadings), r_range, rng))
        columns = factor @ np.array([modality[:, link] for modality in loadings])
        for modality, column in zip(loadings, columns, strict=True):
            modality[:, link] = column
    return loadings


def _link_correlation(size: int, r_range: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    while True:
        upper = np.triu(rng.uniform(*r_range, (size, size)), 1)
        correlation = upper + upper.T + np.eye(size)
        if np.linalg.eigvalsh(correlation)[0] > 0:
            return correlation


def blob_maps(n_maps: int, n_features: int, rng: np.random.Generator) -> np.ndarray:
    """Overlapping Gaussian blobs on a round slice, single or mirrored, in the manner of SimTB."""
    radius = np.sqrt(n_features / np.pi)
    axis = np.arange(-int(radius) - 2, int(radius) + 3) / radius
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    pixels = grid[np.sort(np.argsort((grid**2).sum(axis=1), kind="stable")[:n_features])]
    taken = np.array([[np.inf, np.inf]])
    size = min(1.0, np.sqrt(12 / n_maps))
    maps = np.zeros((n_maps, n_features))
    for blob in maps:
        # The farthest of a few places: blobs overlap, but no two coincide.
        places = pixels[rng.integers(n_features, size=8)] * 0.9
        folded = np.column_stack([np.abs(places[:, 0]), places[:, 1]])
        farthest = np.linalg.norm(folded[:, None] - taken, axis=2).min(axis=1).argmax()
        centre, taken = places[farthest], np.vstack([taken, folded[farthest]])
        angle = rng.uniform(0, np.pi)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        shape = rotation / (size * rng.uniform(0.06, 0.18, 2))
        for side in [1, -1][: rng.integers(1, 3)]:
            blob += np.exp(-0.5 * (((pixels * [side, 1] - centre) @ shape) ** 2).sum(axis=1))
    return standardize_rows(maps)


def eeg_sources(
    n_sources: int, n_times: int, rng: np.random.Generator, reading: EEGReading = "marginal"
) -> np.ndarray:
    """AR(1) series: mapped to a Laplace marginal, filtered from Laplace noise, or left Gaussian."""
    burn_in = 100
    draw = rng.laplace if reading == "filtered" else rng.normal
    noise = draw(size=(n_sources, n_times + burn_in))
    series = standardize_rows(signal.lfilter([1], [1, -EEG_AUTOCORRELATION], noise)[:, burn_in:])
    if reading == "marginal":
        series = -np.sign(series) * np.log(2 * special.ndtr(-np.abs(series)))
    return standardize_rows(series)


def mix(
    sources: list[np.ndarray], loadings: list[np.ndarray], snr_db: float | None, rng: np.random.Generator
) -> Simulation:
    """Loadings times sources as float32, with white noise unless `snr_db` is None."""
    data = [a.astype(np.float32) @ s.astype(np.float32) for a, s in zip(loadings, sources, strict=True)]
    if snr_db is not None:
        for matrix in data:
            noise_level = matrix.std() * np.float32(10 ** (-snr_db / 20))
            matrix += noise_level * rng.standard_normal(matrix.shape, dtype=np.float32)
    return Simulation(data, sources, loadings)


def paper_sources(
    n_components: Sequence[int],
    rng: np.random.Generator,
    eeg: EEGReading = "marginal",
    maps: Sequence[np.ndarray] | None = None,
    n_features: Sequence[int] = PAPER_FEATURES,
) -> list[np.ndarray]:
    """Maps for every modality but the last, which is EEG. `maps` are pools to draw from, used in turn."""
    sources = []
    for index, order in enumerate(n_components[:-1]):
        if maps is None:
            sources.append(blob_maps(order, n_features[index % (len(n_features) - 1)], rng))
        else:
            sources.append(standardize_rows(rng.permutation(maps[index % len(maps)])[:order].astype(float)))
    return [*sources, eeg_sources(n_components[-1], n_features[-1], rng, eeg)]


def paper_scenario(
    n_components: Sequence[int] = (8, 7, 9),
    n_subjects: int = 500,
    snr_db: float | None = None,
    seed: int = 0,
    *,
    eeg: EEGReading = "marginal",
    maps: Sequence[np.ndarray] | None = None,
    n_features: Sequence[int] = PAPER_FEATURES,
    n_links: int | None = None,
) -> Simulation:
    rng = np.random.default_rng(seed)
    sources = paper_sources(n_components, rng, eeg, maps, n_features)
    return mix(sources, linked_loadings(n_subjects, n_components, rng, n_links), snr_db, rng)
