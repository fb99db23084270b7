"""A second process for Great Expectations.

It takes seconds to import, which another core can do while the features are built, and it changes global
settings that a notebook may rely on. The process serves until the one that started it ends.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from threading import Lock
from types import ModuleType
from typing import Any

from ..core.errors import SteelyardError

_ENGINE = "steelyard.validation.engine"
_turn = Lock()


def start_worker() -> None:
    with _turn:
        _worker(os.getpid())


def in_worker(function: str, *arguments: object) -> Any:
    """Call a function of `engine`."""
    with begun_in_worker(function, *arguments) as answer:
        return answer()


@contextmanager
def begun_in_worker(function: str, *arguments: object) -> Iterator[Callable[[], Any]]:
    """As `in_worker`, but the block runs meanwhile. It must call the yielded function for the answer."""

    def answer() -> Any:
        assert worker.stdout
        if isinstance(found := pickle.load(worker.stdout), Exception):
            raise found
        return found

    with _turn:
        if _worker(os.getpid()).poll() is not None:
            _stop()
        worker = _worker(os.getpid())
        assert worker.stdin
        try:
            pickle.dump((function, arguments), worker.stdin)
            worker.stdin.flush()
            yield answer
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            _stop()
            raise SteelyardError(
                f"The process that runs Great Expectations ended with code {worker.returncode}. "
                "If memory ran out, free some and run the command again."
            ) from error
        except BaseException:
            _stop()  # or its answer could go to the next caller
            raise


@cache
def _worker(parent: int) -> "subprocess.Popen[bytes]":
    """One for each process, as a fork must not share its parent's."""
    atexit.register(_stop)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is the parent's to handle
    )


def _stop() -> None:
    atexit.unregister(_stop)
    with suppress(BrokenPipeError), _worker(os.getpid()) as worker:
        _worker.cache_clear()
        worker.kill()


class _Deferred(ModuleType):
    """Stands in for a module until something in it is used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules[self.__name__] is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def _serve() -> None:
    questions, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    # Half of the import is for databases, which are optional, and for charts and a few statistical tests.
    sys.modules["sqlalchemy"] = None  # type: ignore[assignment]
    sys.modules.update({name: _Deferred(name) for name in ("altair", "scipy.stats")})
    gc.set_threshold(100_000)  # collecting as often as usual slows the import by a third
    with suppress(Exception):  # the first call will say why
        resolve_name(_ENGINE)
    gc.freeze()
    with suppress(EOFError):
        while True:
            pickle.dump(_answer(*pickle.load(questions)), answers)
            answers.flush()


def _answer(function: str, arguments: tuple[object, ...]) -> object:
    try:
        return resolve_name(f"{_ENGINE}:{function}")(*arguments)
    except SteelyardError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    _serve()
