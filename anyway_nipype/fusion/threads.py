"""Using the cores without making results depend on their number."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> Any:
    """Threads only slow work on small matrices."""
    return _blas().limit(limits=1)


def side_by_side(work: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
    """`map` over the modalities, on as many threads as BLAS may use.

    BLAS's own threads wait for each other by spinning, which is ten times slower on a busy machine.
    """
    allowed = min((library["num_threads"] for library in _blas().info()), default=1)
    n_threads = min(allowed, len(arguments[0]))
    with _blas().limit(limits=allowed // n_threads), ThreadPoolExecutor(n_threads) as pool:
        return list((pool.map if n_threads > 1 else map)(work, *arguments))
