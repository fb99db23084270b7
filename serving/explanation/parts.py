"""What an explanation is made of."""

import datetime
from dataclasses import dataclass, field

from ..directory import Status


@dataclass(frozen=True)
class Reported:
    """One cell of the user's tables."""

    table: str
    column: str
    value: float | str
    date: datetime.date | None  # a statement's period end; else the row's own date
    period_months: int | None = None  # a flow's span
    filed: datetime.date | None = None  # None for a statement with no usable filing date
    sign: int = 1  # how it enters a sum over twelve months
    corrected: bool = False  # whether it is from corrections.toml

    def operator(self) -> str:
        """What a flow's term is written with in its sum."""
        if not self.period_months:
            return ""
        return {1: "+", -1: "-"}.get(self.sign, f"{self.sign:+} x ")

    def origin(self) -> str:
        mark = ", as corrected" if self.corrected else ""
        if self.table != "statements":
            return f"{self.table} table{f', {self.date}' if self.date else ''}{mark}"
        period = f"{self.period_months} months to" if self.period_months else "period ended"
        return f"{period} {self.date}, {f'filed {self.filed}' if self.filed else 'no filing date'}{mark}"


@dataclass(frozen=True)
class Input:
    """A number that a feature's formula takes."""

    name: str
    value: float | str | None
    note: str = ""
    reported: list[Reported] = field(default_factory=list)


@dataclass(frozen=True)
class Trail:
    definition: str
    note: str = ""  # such as that the value was carried forward, or why no inputs are shown
    inputs: list[Input] = field(default_factory=list)


@dataclass(frozen=True)
class Driver:
    """A feature together with its missing flag, or a category with all its columns."""

    feature: str
    value: float | str  # a category's value is the name of its column that is 1
    typical: float | None  # the month's median; None for a category
    previous: float | str | None  # a month earlier; None if the company was not a member then
    missing: bool  # whether the value was filled in
    effect: float  # on the probability, beside a typical company
    change_effect: float | None  # on the probability, of its move since last month
    trail: Trail | None = None


@dataclass(frozen=True)
class Score:
    month: str
    probability: float
    expected_excess_return: float
    rank: int
    companies: int
    model: str
    release: str


@dataclass
class Explanation:
    """The probability is `typical_probability`, plus every driver's `effect`, plus `older_history`."""

    company_id: str
    ticker: str | None
    name: str | None
    sector: str | None
    month: str  # the published month
    release: str
    simulated: bool
    status: Status
    detail: str | None  # why it has no score
    score: Score | None = None
    previous: Score | None = None  # in the ranking before
    history: list[Score] = field(default_factory=list)
    method: str | None = None
    typical_probability: float | None = None
    older_history: float | None = None
    drivers: list[Driver] = field(default_factory=list)  # the largest effect first
    notes: list[str] = field(default_factory=list)  # what is left out or in doubt, and why

    def movers(self, count: int) -> list[Driver]:
        """The features whose moves since last month did most to the probability."""
        moved = [driver for driver in self.drivers if driver.change_effect]
        return sorted(moved, key=lambda driver: -abs(driver.change_effect or 0))[:count]

    def rest_of_change(self, movers: int) -> dict[str, float]:
        """With the effects of that many movers, these add up to the change since the ranking before."""
        effects = [driver.change_effect or 0 for driver in self.movers(len(self.drivers))]
        rest = {"other features": sum(effects[movers:])}
        if self.score and self.previous:
            change = self.score.probability - self.previous.probability
            rest["earlier months, and any new model or data"] = change - sum(effects)
        return rest

    def change(self) -> str:
        if not (self.score and self.previous):
            return "It is in no earlier ranking that the online store holds."
        now, before = self.score, self.previous
        places = before.rank - now.rank
        moved = f"{'up' if places > 0 else 'down'} {abs(places):,}" if places else "unchanged"
        model = "" if before.model == now.model else f" That ranking was made by model {before.model}."
        return (
            f"Since {before.month}: rank {moved} from {before.rank:,}, "
            f"probability {now.probability - before.probability:+.4f} from {before.probability:.4f}.{model}"
        )


def number_text(value: float | str | None) -> str:
    """A reported number in full, and a ratio to four significant digits."""
    if value is None or isinstance(value, str):
        return "missing" if value is None else value
    if abs(value) >= 1e5:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) < 1 else f"{value:,.4f}".rstrip("0").rstrip(".")
