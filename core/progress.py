"""Progress on standard error: a bar on a terminal, and one line for each finished step."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    _console.print(message)


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a step while it runs. Call the yielded function after each of its `total` parts."""
    started = time.perf_counter()
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    shown = _console.is_terminal or _console.is_jupyter
    with Progress(*columns, console=_console, transient=True, disable=not shown) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)
    note(f"{description}: {time.perf_counter() - started:.1f} s")
