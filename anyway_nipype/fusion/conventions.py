"""The fixed rule for the sign, scale and order of components."""

from collections.abc import Sequence

import numpy as np

from anyway_nipype.fusion.cohort import Reduced
from anyway_nipype.fusion.similarity import link_correlations


def loadings_of(scores: Sequence[np.ndarray], unmixing: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [part @ np.linalg.inv(square) for part, square in zip(scores, unmixing, strict=True)]


def standard_form(reduced: Reduced, unmixing: list[np.ndarray]) -> list[np.ndarray]:
    """Sources of unit variance, long tail up. Links by falling -log det corr, then the rest by variance."""
    unmixing = [square / np.linalg.norm(square, axis=1, keepdims=True) for square in unmixing]
    loadings = loadings_of(reduced.scores, unmixing)
    linkage = link_correlations(loadings)
    n_links, skews = len(linkage), []
    for reduction, square in zip(reduced.reductions, unmixing, strict=True):
        sources = square.astype(np.float32) @ reduction.basis
        skews.append(np.vecdot(sources * sources, sources) / sources.shape[1])
    link_signs = np.array([_link_signs(r, np.array([s[k] for s in skews])) for k, r in enumerate(linkage)])
    strongest_first = np.argsort(np.linalg.det(linkage), kind="stable")
    result = []
    for index, (square, skew) in enumerate(zip(unmixing, skews, strict=True)):
        signs = np.where(np.concatenate([link_signs[:, index], skew[n_links:]]) < 0, -1, 1)
        rest = n_links + np.argsort(-loadings[index][:, n_links:].var(axis=0), kind="stable")
        result.append((square * signs[:, None])[np.concatenate([strongest_first, rest])])
    return result


def _link_signs(correlations: np.ndarray, skews: np.ndarray) -> np.ndarray:
    """The most skewed source points up. Each other joins by its strongest pair, which is made positive."""
    signs = np.zeros(len(skews))
    anchor = np.abs(skews).argmax()
    signs[anchor] = np.copysign(1, skews[anchor])
    for _ in skews[1:]:
        bridges = np.where(np.outer(signs != 0, signs == 0), np.abs(correlations), -1)
        signed, new = np.unravel_index(bridges.argmax(), bridges.shape)
        signs[new] = signs[signed] * np.copysign(1, correlations[signed, new])
    return signs
