"""Where fits run."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeVar

import torch

from .dataset import Dataset

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """Runs jobs side by side. A job hands each short piece of its work, such as an epoch, to `run`."""

    def __init__(self) -> None:
        self._stopped = Event()

    def map(self, job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(self._jobs_at_once()) as pool:
            try:
                return list(pool.map(job, items))
            except BaseException:
                self._stopped.set()  # so that Ctrl-C ends the other jobs at their next piece
                raise

    def run(self, piece: Callable[..., Result], data: Dataset, *args: Any) -> Result:
        """Call `piece(data, *args)`. It must return whatever it changes."""
        if self._stopped.is_set():
            raise KeyboardInterrupt
        return self._run(piece, data, *args)

    def _run(self, piece: Callable[..., Result], data: Dataset, *args: Any) -> Result:
        return on_one_thread(piece, data, *args)

    def _jobs_at_once(self) -> int:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_one_thread(piece: Callable[..., Result], *args: Any) -> Result:
    """One thread for each fit is the fastest use of a core, and gives the same sums on any number of them."""
    torch.set_num_threads(1)
    return piece(*args)


@contextmanager
def workers() -> Iterator[Workers]:
    threads = torch.get_num_threads()
    try:
        yield Workers()
    finally:
        torch.set_num_threads(threads)
