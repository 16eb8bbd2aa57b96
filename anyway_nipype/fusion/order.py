"""How many components a modality holds: the eigenvalues that stand clear of its own noise."""

from dataclasses import dataclass

import numpy as np

from anyway_nipype.fusion.matrix import CentredMatrix

MAX_ORDER = 40
SUBJECTS_PER_COMPONENT = 4
SUBJECTS_PER_UNCLEAR_COMPONENT = 8
FEATURES_PER_COMPONENT = 3
MAX_SUBJECTS = 1000  # keeps the cost from growing with the cohort
MARGIN = 2.5  # the largest of n noise eigenvalues fluctuates as n^(-2/3)
LEAST_CLEAR_VARIANCE = 0.4


@dataclass(frozen=True)
class OrderEstimate:
    order: int
    eigenvalues: np.ndarray  # as fractions of the variance, as far as the cap
    thresholds: np.ndarray  # what each had to exceed
    capped: bool
    gapless: bool  # too little of the variance stands clear of the rest


def order_cap(n_subjects: int, n_features: int) -> int:
    return max(1, min(MAX_ORDER, n_subjects // SUBJECTS_PER_COMPONENT, n_features // FEATURES_PER_COMPONENT))


def estimate_order(matrix: CentredMatrix, n_linked_subjects: int | None = None) -> OrderEstimate:
    """The last eigenvalue that exceeds the upper edge of the spectrum below it."""
    matrix = _even_sample(matrix)
    eigenvalues = np.linalg.eigvalsh(matrix.gram())[::-1][: max(1, matrix.max_rank)].clip(0)
    # Standardising lifts a feature of pure noise to the size of any other, which doesn't make it a pattern.
    one_feature = matrix.standardize * matrix.shape[0] / (eigenvalues.sum() or 1)
    eigenvalues /= eigenvalues.sum() or 1
    freedom = min(n_linked_subjects or np.inf, matrix.shape[0]) - matrix.design_basis.shape[1] + 1
    cap = order_cap(int(freedom), matrix.shape[1])
    rounding = 1e-6 * eigenvalues[0]
    thresholds = np.array([_noise_edge(eigenvalues[index + 1 :]) + rounding for index in range(cap)])
    thresholds = np.maximum(thresholds, 1.5 * one_feature)
    order = _last_above(eigenvalues, thresholds)
    if gapless := eigenvalues[:order].sum() < LEAST_CLEAR_VARIANCE:
        # Real spectra often fall smoothly, so that they all pass for noise. Keep what white noise can't give.
        white_edge = (1 + np.sqrt(min(matrix.shape) / max(matrix.shape))) ** 2
        lenient = thresholds[: max(2, int(freedom) // SUBJECTS_PER_UNCLEAR_COMPONENT)]
        lenient.clip(max=max(1.5, 1.1 * white_edge) * eigenvalues.mean(), out=lenient)
        order = _last_above(eigenvalues, thresholds)
    return OrderEstimate(order, eigenvalues[:cap], thresholds, capped=order == cap, gapless=bool(gapless))


def _last_above(eigenvalues: np.ndarray, thresholds: np.ndarray) -> int:
    return int(np.flatnonzero(eigenvalues[: len(thresholds)] > thresholds).max(initial=0)) + 1


def _noise_edge(eigenvalues: np.ndarray) -> float:
    """Where noise with these eigenvalues' first five moments would end, plus a margin.

    The recurrence of a spectrum's orthogonal polynomials gives its edge as a + 2b, exactly so for the
    Marchenko-Pastur law. Smooth noise has fewer effective features, so its eigenvalues spread wider; taking
    the spread from the eigenvalues themselves corrects for that with no knowledge of the features' geometry.
    """
    if len(eigenvalues) < 4 or eigenvalues.std() <= 1e-9 * eigenvalues.mean():
        return float(3 * eigenvalues.max(initial=0))
    deviations = eigenvalues - eigenvalues.mean()
    older, polynomial, a, b, reach = np.zeros_like(deviations), np.ones_like(deviations), 0.0, 0.0, 0.0
    for _ in range(2):
        older, polynomial = polynomial, (deviations - a) * polynomial - b * older
        b = np.sqrt(np.mean(polynomial**2))
        polynomial /= b or 1
        a = np.mean(deviations * polynomial**2)
        reach = max(reach, max(a, 0) + 2 * b)
    return float(eigenvalues.mean() + reach * (1 + MARGIN * len(eigenvalues) ** (-2 / 3)))


def _even_sample(matrix: CentredMatrix) -> CentredMatrix:
    """Few enough subjects for a full spectrum, chosen without regard to their order."""
    probe = np.random.default_rng(0).standard_normal((1, matrix.shape[1]))
    ranks = np.argsort(matrix.project(matrix.centre(probe))[:, 0])
    if min(matrix.shape) <= MAX_SUBJECTS:
        return matrix
    return matrix.subset(np.sort(ranks[np.linspace(0, len(ranks) - 1, MAX_SUBJECTS).astype(int)]))
