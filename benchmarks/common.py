"""What the benchmarks share: the maps, the peers' script and Markdown tables."""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np


def add_maps_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--maps", type=_load_maps, help="a folder with maps.npz (smri, fmri); default: our blobs"
    )


def _load_maps(folder: str) -> list[np.ndarray]:
    with np.load(Path(folder) / "maps.npz") as stored:
        return [stored["smri"], stored["fmri"]]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def scientific(value: float) -> str:
    return f"{value:.1e}".replace("e-0", "e-")


def each(values: Iterable[float], digits: int = 3) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in values)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def pca_and_fastica(data: Sequence[np.ndarray], orders: Sequence[int]) -> list[np.ndarray]:
    """The fastest peer: scikit-learn's randomised PCA, then FastICA, on each modality apart."""
    from sklearn.decomposition import PCA, FastICA

    sources = []
    for matrix, order in zip(data, orders, strict=True):
        basis = PCA(order, svd_solver="randomized", random_state=0).fit(matrix).components_
        sources.append(FastICA(order, random_state=0).fit_transform(basis.T).T)
    return sources
