"""What every benchmark shares: one way to time a job, and one kind of result."""

import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from io import StringIO
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from threading import Event, Thread
from typing import Any

import psutil

PEER_PYTHON = Path(__file__).parents[1] / ".venv-peers" / "bin" / "python"
HEADER = "| Job | Steelyard | Peak memory | Beside | Its figure | Ratio | Target |\n" + "|---" * 7 + "|"


@dataclass(frozen=True)
class Measure:
    """Repeated measurements of something of which less is better."""

    values: Sequence[float]
    unit: str = "s"
    peak: int | None = None  # bytes resident in the process that did the work, its inputs included
    answers: Sequence[Any] = field(default=(), repr=False)

    @property
    def median(self) -> float:
        return median(self.values)

    @property
    def answer(self) -> Any:
        return self.answers[-1]

    def times(self, factor: float) -> "Measure":
        return replace(self, values=[value * factor for value in self.values])

    def __str__(self) -> str:
        """The median, and the spread as half the range of the values (of their middle half, if many)."""
        value, unit = self.median, self.unit
        if unit == "s" and value < 0.1:
            value, unit = value * 1e3, "ms"
        outer = len(self.values) // 4 if len(self.values) > 20 else 0
        values = sorted(self.values)
        spread = f" ±{(values[-1 - outer] - values[outer]) / 2 / self.median:.0%}" if values[1:] else ""
        return f"{_rounded(value)} {unit}{spread}"


@dataclass(frozen=True)
class Result:
    job: str
    ours: Measure
    peer: str = ""
    theirs: Measure | None = None
    target: float | None = None  # the least `theirs / ours`: 1/5 allows five times the peer's time
    memory_limit: float | None = None  # GB

    def __str__(self) -> str:
        ratio = self.theirs and self.theirs.median / self.ours.median
        peak = self.ours.peak and self.ours.peak / 1e9
        targets = []
        if ratio and self.target:
            targets.append(_verdict(f"{_rounded(max(self.target, 1 / self.target))}x", ratio >= self.target))
        if peak and self.memory_limit:
            targets.append(_verdict(f"{self.memory_limit} GB", peak < self.memory_limit))
        cells = self.job, self.ours, peak and f"{peak:.2f} GB", self.peer, self.theirs
        cells += ratio and _as_ratio(ratio, self.ours.unit), "; ".join(targets)
        return f"| {' | '.join(str(cell or '') for cell in cells)} |"


@dataclass(frozen=True)
class Finished:
    """A command's standard output, and the most memory that it held."""

    output: str
    peak: int


def timed(
    run: Callable[[], Any],
    repeats: int = 3,
    before: Callable[[], object] = lambda: None,
    server: int | None = None,
) -> Measure:
    """Wall-clock time. `before` prepares each repeat, untimed.

    The memory is that of the `command` that `run` returns, or of the process `server`, or else of this one.
    """
    seconds, answers = [], []
    with _watching(server or os.getpid()) as sizes:
        for _ in range(repeats):
            before()
            started = time.perf_counter()
            answers.append(run())
            seconds.append(time.perf_counter() - started)
    if isinstance(answers[0], Finished):
        sizes, answers = [done.peak for done in answers], [done.output for done in answers]
    return Measure(seconds, peak=max(sizes), answers=answers)


def command(name: str | Path, *arguments: object) -> Finished:
    """Run a program of this environment to its end. A failure raises."""
    line = [program(name), *map(str, arguments)]
    with (
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process,
        _watching(process.pid) as sizes,
    ):
        output, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(f"{line} failed:\n{errors}")
    return Finished(output, max(sizes))


def timed_by_peer(name: str, given: Path) -> Measure:
    """Run a module of `peers/` in the peers' environment, which has no Steelyard, on a file or folder."""
    output = command(PEER_PYTHON, "-m", f"benchmarks.peers.{name}", given).output
    seconds, answer = json.loads(output.splitlines()[-1])
    return Measure(seconds, answers=[answer])


def has_peers(job: str) -> bool:
    if not PEER_PYTHON.exists():
        skipped(job, "the peers are not installed, which `make bench` does")
    return PEER_PYTHON.exists()


def program(name: str | Path) -> Path:
    return Path(sys.executable).parent / name


def agree(ours: object, theirs: object) -> None:
    if ours != theirs:
        raise AssertionError(f"The answers differ: {ours!r:.300} and {theirs!r:.300}")


def report(benchmark: str, scratch: Path) -> None:
    """Print the results of `module:function`, without the progress that the libraries print."""
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), warnings.catch_warnings(action="ignore"):
        for result in resolve_name(f"benchmarks.{benchmark}")(scratch):
            print(result, file=sys.__stdout__, flush=True)


def skipped(job: str, reason: str) -> None:
    print(f"| {job} | Skipped: {reason} |", file=sys.__stdout__, flush=True)


@contextmanager
def _watching(pid: int) -> Iterator[list[int]]:
    """The resident size of a process and its children, 50 times a second."""
    sizes, done = [0], Event()

    def watch() -> None:
        family: list[psutil.Process] = []
        while True:
            with suppress(psutil.NoSuchProcess):
                if len(sizes) % 25 == 1:  # looking for children each time would slow the job
                    family = [process := psutil.Process(pid), *process.children()]
                sizes.append(sum(one.memory_info().rss for one in family if one.is_running()))
            if done.wait(0.02):
                return

    (watcher := Thread(target=watch)).start()
    try:
        yield sizes
    finally:
        done.set()
        watcher.join()


def _verdict(target: str, is_met: bool) -> str:
    return f"{target}: {'met' if is_met else '**missed**'}"


def _as_ratio(ratio: float, unit: str) -> str:
    better, worse = ("smaller", "larger") if unit == "MB" else ("as fast", "as long")
    return f"{_rounded(ratio)}x {better}" if ratio >= 1 else f"{_rounded(1 / ratio)}x {worse}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
