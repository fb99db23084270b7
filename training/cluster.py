"""Fits on the workers of a Dask scheduler. The Optuna study and every file stay with the caller."""

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from ..core.errors import SteelyardError
from .dataset import Dataset
from .search import code_fingerprint
from .workers import Result, Workers, on_one_thread

WAIT_SECONDS = 30  # for the scheduler, and for a first worker
_ATTEMPTS = 4
_SAME_VERSION = "Install the same Steelyard for the scheduler and every worker as here."


class Cluster(Workers):
    """The features are sent once, and again if the workers that held them die. Lost pieces are run again."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address, self._sending = address, Lock()
        self._features: Future | None = None
        self._rows: WeakKeyDictionary[Dataset, Future] = WeakKeyDictionary()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            with warnings.catch_warnings(action="ignore"):
                self._client = Client(address, timeout=WAIT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise SteelyardError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        try:
            self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError as error:
            self.close()
            raise SteelyardError(f"{address} has no workers. Start one: dask worker {address}") from error
        self._cores = sum(self._client.nthreads().values())

    def run(self, piece: Callable[..., Result], data: Dataset, *args: Any) -> Result:
        task = partial(_on_worker, code_fingerprint(), piece, args)
        for _ in range(_ATTEMPTS):
            self._check()
            try:
                return self._client.submit(task, *self._sent(data), pure=False).result()
            except (CancelledError, CommClosedError) as error:  # what it needed died with a worker
                cause: BaseException = error
            except ImportError as error:
                raise SteelyardError(
                    f"The Dask cluster lacks a package ({error}). {_SAME_VERSION}"
                ) from error
            except (KilledWorker, OSError) as error:
                cause = error
                break
        raise SteelyardError(
            f"The Dask cluster at {self._address} has gone, or its workers keep dying, perhaps for lack of "
            "memory. Finished trials and years are kept: run the command again."
        ) from cause

    def close(self) -> None:
        self._client.close()

    def _sent(self, data: Dataset) -> tuple[Future, Future]:
        """Every dataset of one run shares its features."""
        with self._sending:
            if self._client.status != "running":
                raise ConnectionError
            if self._features is None or self._features.status != "finished":
                self._features = self._send(data.features)
            if data not in self._rows or self._rows[data].status != "finished":
                self._rows[data] = self._send(replace(data, features=np.empty(0)))
            return self._features, self._rows[data]

    def _send(self, value: object) -> Future:
        return self._client.scatter(value, hash=False, timeout=WAIT_SECONDS)


def _on_worker(
    code: str, piece: Callable[..., Result], args: tuple[Any, ...], features: np.ndarray, data: Dataset
) -> Result:
    if code != code_fingerprint():
        raise SteelyardError(f"A Dask worker has another version of Steelyard. {_SAME_VERSION}")
    return on_one_thread(piece, replace(data, features=features), *args)
