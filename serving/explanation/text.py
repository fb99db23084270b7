"""An explanation as plain text."""

import textwrap
from collections.abc import Iterator

from .parts import Driver, Explanation, number_text

_WIDTH = 100


def as_text(found: Explanation, top: int) -> str:
    """With the `top` drivers of the score and of its change, and the trail of each."""
    return "\n".join(line.replace("\n", " ").rstrip() for line in _lines(found, top))


def _lines(found: Explanation, top: int) -> Iterator[str]:
    yield " | ".join(filter(None, (found.company_id, found.ticker, found.name, found.sector)))
    if score := found.score:
        yield f"{score.month}: rank {score.rank:,} of {score.companies:,}, by model {score.model}."
        yield (
            f"Probability of beating the median {score.probability:.4f}, "
            f"expected excess return {score.expected_excess_return:+.2%}."
        )
        yield found.change()
    else:
        yield f"No score. {found.detail}"
        for last in found.history[-1:]:
            yield f"Its last ranking was in {last.month}: {last.rank:,} of {last.companies:,}."
    yield from found.notes
    if not (found.score and found.method):
        return

    shown, rest, movers = found.drivers[:top], found.drivers[top:], found.movers(top)
    width = max(41, *(len(driver.feature) + 2 for driver in (*shown, *movers)))

    def row(label: str, *cells: str) -> str:
        return f"  {label:<{width}}" + "".join(f" {cell:>12}" for cell in cells)

    yield from ("", "What drove the score", *textwrap.wrap(found.method, _WIDTH))
    yield row("", "effect", "value", "typical")
    yield row("a typical company", f"{found.typical_probability:.4f}")
    for driver in shown:
        typical = "" if driver.typical is None else number_text(driver.typical)
        yield row(driver.feature, f"{driver.effect:+.4f}", number_text(driver.value), typical)
    if rest:
        yield row(f"{len(rest)} other features", f"{sum(driver.effect for driver in rest):+.4f}")
    yield row("older history", f"{found.older_history:+.4f}")
    yield row("probability", f"{found.score.probability:.4f}")
    if movers:
        yield from ("", "What moved it this month (Shapley values, beside last month's features repeated)")
        yield row("", "effect", "value", "last month")
        for driver in movers:
            values = number_text(driver.value), number_text(driver.previous)
            yield row(driver.feature, f"{driver.change_effect:+.4f}", *values)
        yield from (row(label, f"{effect:+.4f}") for label, effect in found.rest_of_change(top).items())
    for driver in {driver.feature: driver for driver in (*shown, *movers)}.values():
        yield from _trail(driver)


def _trail(driver: Driver) -> Iterator[str]:
    if trail := driver.trail:
        yield from ("", f"{driver.feature} = {number_text(driver.value)}")
        yield "  " + " ".join(filter(None, (trail.definition and f"{trail.definition}.", trail.note)))
        for one in trail.inputs:
            yield f"  {one.name} = {number_text(one.value)}{one.note and f' ({one.note})'}"
            for cell in one.reported:
                yield f"    {cell.operator():<2}{cell.column} {number_text(cell.value)}: {cell.origin()}"
