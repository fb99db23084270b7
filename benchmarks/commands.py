"""The commands that users wait for, each as a whole process, beside importing Feast."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Result, agree, command, timed
from benchmarks.markets import FULL, SMALL, workspace
from steelyard.serving import Client


def light_commands(scratch: Path) -> Iterator[Result]:
    """Each must print what the Python client reads from the same workspace."""
    for size in (SMALL, FULL):
        root = workspace(scratch, size)
        ranking = Client(root).ranking()
        best, probability = ranking["company_id"][0], f"{ranking['probability'][0]:.4f}"
        theirs = timed(partial(command, "python", "-c", "import feast"), 5)
        for arguments, expected in (
            (["score"], probability),
            (["status"], f"{len(ranking):,} companies"),
            (["explain", best], probability),
        ):
            ours = timed(partial(command, "steelyard", *arguments, "--workspace", root), 5)
            agree(expected in ours.answer, True)
            yield Result(f"`{arguments[0]}`, {size}", ours, "`import feast`", theirs, target=2)
