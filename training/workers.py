"""Where fits run: on this machine's cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from threading import BoundedSemaphore
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits

from ..core.errors import SteelyardError
from .dataset import Dataset

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Abandoned(Exception):
    """Another job has failed, or the user has pressed Ctrl-C."""


class Workers:
    """Runs jobs side by side. A job hands each short piece of its work, such as an epoch, to `run`."""

    def __init__(self) -> None:
        self._cores = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        self._free_core = BoundedSemaphore(self._cores)
        self._failures: list[BaseException] = []

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Jobs may call `map` in turn. The first failure ends the others at their next piece."""
        with ThreadPoolExecutor(self._cores) as pool:
            try:
                futures = [pool.submit(job, item) for item in items]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
                return [future.result() for future in futures]
            except BaseException as error:
                self._failures.append(error)
                pool.shutdown(cancel_futures=True)
                if error is self._failures[0]:
                    raise
        raise self._failures[0]

    def run(self, piece: Callable[..., Result], data: Dataset, *args: Any) -> Result:
        """Call `piece(data, *args)`. It must return whatever it changes."""
        with self._free_core:
            self._check()
            return on_one_thread(piece, data, *args)

    def close(self) -> None:
        pass

    def _check(self) -> None:
        if self._failures:
            raise _Abandoned


def on_one_thread(piece: Callable[..., Result], *args: Any) -> Result:
    """One thread for each fit is the fastest use of a core, and gives the same sums on any number of them."""
    torch.set_num_threads(1)
    return piece(*args)


@contextmanager
def workers(scheduler: str | None = None) -> Iterator[Workers]:
    """This machine's, or those of the Dask scheduler at this address."""
    threads = torch.get_num_threads()
    try:
        # Pieces hold numerical libraries to one thread. Leaving `threadpool_limits` undoes that.
        with threadpool_limits(None), closing(_cluster(scheduler) if scheduler else Workers()) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


def _cluster(scheduler: str) -> Workers:
    try:
        from .cluster import Cluster
    except ImportError as error:
        raise SteelyardError(
            "A scheduler needs Dask's `distributed` package: pip install distributed"
        ) from error
    return Cluster(scheduler)
