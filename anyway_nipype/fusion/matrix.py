"""A subjects x features matrix, centred without being copied or changed."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from anyway_nipype.errors import DataError

BLOCK_BYTES = 2**27
RESIDUAL_BLOCK_BYTES = 2**23


def orthonormal_basis(columns: np.ndarray) -> np.ndarray:
    return linalg.orth(columns, rcond=1e-9)


def without(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The columns of `values`, less their part in the span of an orthonormal basis."""
    return values - basis @ (basis.T @ values)


@dataclass(frozen=True)
class CentredMatrix:
    """`data[rows]` without what `design` explains, scaled if asked, and with each subject's mean removed.

    `data` is float32 or float64, and may be a memory map larger than memory.
    """

    data: np.ndarray
    rows: np.ndarray  # distinct
    design: np.ndarray  # a row for each of `rows`; the first column is the intercept
    standardize: bool = False
    name: str = "the data"

    @classmethod
    def of(cls, data: np.ndarray, name: str = "the data") -> "CentredMatrix":
        return cls(data, np.arange(len(data)), np.ones((len(data), 1)), name=name)

    def subset(self, positions: np.ndarray) -> "CentredMatrix":
        """Some of the subjects, with centring, confounds and scaling estimated from them alone."""
        return CentredMatrix(
            self.data, self.rows[positions], self.design[positions], self.standardize, self.name
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.data.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def max_rank(self) -> int:
        return max(0, min(self.shape[0] - self.design_basis.shape[1], self.shape[1] - 1))

    @cached_property
    def design_basis(self) -> np.ndarray:
        return orthonormal_basis(self.design)

    @property
    def is_standardized(self) -> bool:
        """Here, or by the user beforehand. A few features rule that out in most data, without a pass."""
        if self.standardize:
            return True
        few = self.data[:, np.linspace(0, self.shape[1] - 1, 32).astype(int)].std(axis=0, dtype=float)
        _release(self.data)
        return _are_alike(few) and _are_alike(CentredMatrix.of(self.data)._deviations())

    def residualize(self, scores: np.ndarray) -> np.ndarray:
        return without(self.design_basis, scores)

    def filters(self, patterns: np.ndarray) -> np.ndarray:
        """The weights on raw features that give the dot product with zero-mean `patterns`."""
        return patterns * self._inverse_scale if self.standardize else patterns

    def project(self, patterns: np.ndarray) -> np.ndarray:
        """Each subject's dot product with each zero-mean pattern, before the design is removed."""
        return multiply_rows(self.data, self.filters(patterns), self.name)[self.rows]

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """The transpose of `weights` times this matrix: a zero-mean pattern for each column."""
        return self.centre(self.filters(self._combine_raw(self.residualize(weights))))

    def centre(self, patterns: np.ndarray) -> np.ndarray:
        """In place: zero mean over the features that vary, and zero at the others, as if they were masked."""
        patterns[:, self._constant] = 0
        patterns -= patterns.sum(axis=1, keepdims=True) / self._n_varying
        patterns[:, self._constant] = 0
        return patterns

    def blocks(self) -> Iterator[np.ndarray]:
        """The centred matrix itself, a few subjects at a time."""
        return (self.centre(self.filters(block)) for block in self._residual_blocks())

    def gram(self) -> np.ndarray:
        """The product of this matrix with its transpose, along its shorter side."""
        n_subjects, n_features = self.shape
        if n_features <= n_subjects:
            return np.sum([(wide := block.astype(float)).T @ wide for block in self.blocks()], axis=0)
        gram, sums = np.zeros((n_subjects, n_subjects)), np.zeros(n_subjects)
        basis = self.design_basis.astype(self.dtype)
        for columns in _slices(n_features, 4 * n_subjects, 4 * RESIDUAL_BLOCK_BYTES):
            block = self.data[self.rows, columns]
            _release(self.data)
            block -= basis @ (basis.T @ block)
            block *= self._inverse_scale[columns] if self.standardize else self._unit
            gram += block @ block.T
            sums += block.sum(axis=1)
        return gram - np.outer(sums, sums) / self._n_varying

    def subject_norms(self) -> np.ndarray:
        return np.concatenate([np.linalg.norm(block.astype(float), axis=1) for block in self.blocks()])

    @cached_property
    def _constant(self) -> np.ndarray:
        """Features that are alike in every subject. In most data two subjects show that there are none."""
        first = self.data[self.rows[0]]
        features = np.flatnonzero(first == self.data[self.rows[-1]])
        for positions in _slices(len(self.rows), 4 * self.shape[1], RESIDUAL_BLOCK_BYTES):
            if len(features):
                features = features[
                    (self.data[self.rows[positions, None], features] == first[features]).all(axis=0)
                ]
                _release(self.data)
        return features

    @property
    def _n_varying(self) -> int:
        return max(1, self.shape[1] - len(self._constant))

    @cached_property
    def _unit(self) -> float:
        """Brings the data near 1, so that float32 squares neither underflow nor overflow."""
        return 1 / (float(np.abs(self.data[self.rows[:8]]).max()) or 1.0)

    def _combine_raw(self, weights: np.ndarray) -> np.ndarray:
        spread = np.zeros((weights.shape[1], len(self.data)), self.dtype)
        spread[:, self.rows] = weights.T
        total = np.zeros((len(spread), self.shape[1]), self.dtype)
        for rows, block in _row_blocks(self.data):
            total += spread[:, rows] @ block
        return total

    def _residual_blocks(self) -> Iterator[np.ndarray]:
        effects = self._combine_raw(self.design_basis)
        for positions in _slices(len(self.rows), 4 * self.shape[1], RESIDUAL_BLOCK_BYTES):
            yield self.data[self.rows[positions]] - self.design_basis[positions].astype(self.dtype) @ effects
            _release(self.data)

    def _deviations(self) -> np.ndarray:
        squares = sum((block.astype(float) ** 2).sum(axis=0) for block in self._residual_blocks())
        return np.sqrt(squares / len(self.rows))

    @cached_property
    def _inverse_scale(self) -> np.ndarray:
        scale = self._deviations()
        # What is left of a feature that the design explains is rounding error, which must not be blown up.
        varies = scale > 20 * np.finfo(self.dtype).eps * np.abs(self.data[self.rows[0]])
        return np.divide(1, scale, out=np.zeros_like(scale), where=varies).astype(self.dtype)


def multiply_rows(data: np.ndarray, filters: np.ndarray, name: str) -> np.ndarray:
    """`data @ filters.T` as float64, in bounded memory. The product shows bad values at no cost."""
    filters = filters.astype(data.dtype, copy=False)
    with np.errstate(invalid="ignore"):
        product = np.concatenate([block @ filters.T for _, block in _row_blocks(data)], dtype=float)
    finite = np.isfinite(product).all(axis=1)
    if not finite.all():
        raise DataError(f"Row {finite.argmin()} of {name} holds NaN or infinity. Mask or fill such values.")
    return product


def _are_alike(deviations: np.ndarray) -> bool:
    return bool(((deviations > 0.999 * deviations.max()) | (deviations == 0)).all())


def _slices(length: int, item_bytes: int, block_bytes: int) -> Iterator[slice]:
    step = max(1, block_bytes // item_bytes)
    return (slice(start, start + step) for start in range(0, length, step))


def _row_blocks(data: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for rows in _slices(len(data), data.shape[1] * data.itemsize, BLOCK_BYTES):
        yield rows, np.asarray(data[rows])
        _release(data)


def _release(data: np.ndarray) -> None:
    """Leaves a large file's pages to the page cache, where no scheduler counts them against the job."""
    mapping = data.base
    is_large_file = isinstance(mapping, mmap.mmap) and data.nbytes > 4 * BLOCK_BYTES
    if is_large_file and not data.flags.writeable and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]
