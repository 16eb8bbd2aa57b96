"""Several modalities' matrices over one set of subjects, of whom some may lack a modality."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from anyway_nipype.errors import DataError
from anyway_nipype.fusion.matrix import CentredMatrix, orthonormal_basis, without
from anyway_nipype.fusion.order import estimate_order
from anyway_nipype.fusion.reduction import Reduction, check_order, reduce
from anyway_nipype.fusion.threads import side_by_side

Orders = int | str | Sequence[int | str]


@dataclass(frozen=True)
class Reduced:
    """All that a fit needs of a cohort."""

    reductions: list[Reduction]
    scores: list[np.ndarray]  # of the subjects who have every modality, row for row
    design_basis: np.ndarray  # what has been removed from `scores`, orthonormal


@dataclass(frozen=True)
class Cohort:
    matrices: list[CentredMatrix]
    subjects: list[np.ndarray]  # for each matrix, the ascending subject numbers of its rows

    @classmethod
    def from_arrays(
        cls,
        arrays: Sequence[ArrayLike],
        confounds: ArrayLike | None = None,
        present: Sequence[ArrayLike] | None = None,
        standardize: bool | Sequence[bool] = False,
    ) -> "Cohort":
        """Row i of every array, and of the numeric `confounds`, is subject i.

        `present` has a Boolean mask over all subjects for each modality; an array then holds only its rows.
        """
        data = as_matrices(arrays)
        masks = [np.ones(len(data[0]), bool)] * len(data) if present is None else [*map(np.asarray, present)]
        subjects = [np.flatnonzero(mask) for mask in masks]
        if [len(rows) for rows in subjects] != [len(matrix) for matrix in data]:
            raise DataError(
                f"The modalities have {[len(matrix) for matrix in data]} rows. Give each a row for every "
                "subject, in the same order, or for every subject that `present` marks."
            )
        design = np.ones((len(masks[0]), 1))
        if confounds is not None:
            values = np.asarray(confounds, dtype=float)
            if len(values) != len(design) or not np.isfinite(values).all():
                raise DataError(
                    f"confounds must hold finite numbers, in a row for each of {len(design)} subjects."
                )
            values = values - values.mean(axis=0)
            design = np.column_stack([design, values / np.where(values.any(axis=0), values.std(axis=0), 1)])
        scaled = np.broadcast_to(standardize, len(data))
        matrices = [
            CentredMatrix(
                matrix, np.arange(len(rows)), design[rows], bool(scaled[index]), f"modality {index + 1}"
            )
            for index, (matrix, rows) in enumerate(zip(data, subjects, strict=True))
        ]
        return cls(matrices, subjects)

    @functools.cached_property
    def complete(self) -> np.ndarray:
        """The subjects who have every modality."""
        return functools.reduce(np.intersect1d, self.subjects)

    @functools.cached_property
    def everyone(self) -> np.ndarray:
        return functools.reduce(np.union1d, self.subjects)

    def positions(self, subjects: np.ndarray) -> list[np.ndarray]:
        return [np.flatnonzero(np.isin(own, subjects)) for own in self.subjects]

    def subset(self, subjects: np.ndarray) -> "Cohort":
        positions = self.positions(subjects)
        return Cohort(
            [matrix.subset(kept) for matrix, kept in zip(self.matrices, positions, strict=True)],
            [own[kept] for own, kept in zip(self.subjects, positions, strict=True)],
        )

    def check(self, n_components: Orders) -> list[int | str]:
        """One order for each modality, refused now if the shapes can't support it."""
        orders = one_each(n_components, len(self.matrices))
        for matrix, rows, order in zip(self.matrices, self.positions(self.complete), orders, strict=True):
            least = 1 if isinstance(order, str) else order
            check_order(matrix, least, matrix.max_rank)
            freedom = len(rows) and len(rows) - orthonormal_basis(matrix.design[rows]).shape[1]
            if freedom < max(least, 2):
                raise DataError(
                    f"Only {len(rows)} subjects have every modality, too few to link {least} components of "
                    f"{matrix.name}. Add subjects, or use fewer components or confounds."
                )
        return orders

    def reduce(self, n_components: Orders) -> Reduced:
        def reduce_one(matrix: CentredMatrix, order: int | str) -> Reduction:
            auto = isinstance(order, str)
            return reduce(matrix, estimate_order(matrix, len(self.complete)).order if auto else int(order))

        reductions = side_by_side(reduce_one, self.matrices, self.check(n_components))
        overlap = self.positions(self.complete)
        basis = orthonormal_basis(self.matrices[0].design[overlap[0]])
        scores = [reduction.scores[rows] for reduction, rows in zip(reductions, overlap, strict=True)]
        return Reduced(reductions, [without(basis, part) for part in scores], basis)


def one_each(n_components: Orders, n_modalities: int) -> list[int | str]:
    orders: list[int | str] = np.array(n_components, dtype=object, ndmin=1).tolist()
    valid = all(order == "auto" or (isinstance(order, int | np.integer) and order > 0) for order in orders)
    if not valid or len(orders) not in (1, n_modalities):
        raise DataError(
            f"n_components is {n_components}. Give a positive whole number or auto, once for all modalities "
            f"or once for each of the {n_modalities}."
        )
    return orders * (n_modalities // len(orders))


def as_matrices(arrays: Sequence[ArrayLike]) -> list[np.ndarray]:
    """The arrays as floating point, copied only if they were not."""
    if getattr(arrays, "ndim", 3) != 3 or len(arrays) < 2:
        raise DataError("Fusion needs a list of two or more modalities, each a subjects x features array.")
    matrices = []
    for index, array in enumerate(arrays):
        matrix = array if isinstance(array, np.memmap) else np.asarray(array)
        if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "fiub":
            raise DataError(
                f"Modality {index + 1} has shape {matrix.shape} and type {matrix.dtype}. "
                "Give a subjects x features array of real numbers."
            )
        matrices.append(matrix.astype(np.float64 if matrix.dtype.itemsize > 4 else np.float32, copy=False))
    return matrices
