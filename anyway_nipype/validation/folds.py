"""Dividing subjects into folds."""

import numpy as np
from numpy.typing import ArrayLike

from anyway_nipype.errors import DataError
from anyway_nipype.fusion.cohort import Cohort

LEAST_IN_FOLD = 3


def make_folds(cohort: Cohort, n_folds: int, groups: ArrayLike | None, random_state: int) -> list[np.ndarray]:
    """The held-out subjects of each fold, with about equal numbers of those who have every modality."""
    subjects = cohort.everyone
    labels = subjects if groups is None else np.asarray(groups)[subjects]
    members = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(members, weights=np.isin(subjects, cohort.complete))
    n_folds = min(n_folds, int(np.count_nonzero(sizes)), len(cohort.complete) // LEAST_IN_FOLD)
    if n_folds < 2:
        raise DataError(
            f"Held-out linkage needs at least {2 * LEAST_IN_FOLD} subjects with every modality, in two or "
            "more fold groups. Add subjects, or turn it off with --n-folds 0."
        )
    shuffled = np.random.default_rng(random_state).permutation(len(sizes))
    filled, fold_of = np.zeros(n_folds), np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group] or 1
    return [subjects[fold_of[members] == fold] for fold in range(n_folds)]
