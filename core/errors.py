"""The one exception that Steelyard raises on purpose."""

from pydantic import ValidationError


class SteelyardError(Exception):
    """A refusal whose message names the cause and what to do about it."""


def describe(error: ValidationError) -> str:
    """Pydantic's complaints on one line, each with the key it is about."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: "
        + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
        for problem in error.errors()
    )
