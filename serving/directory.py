"""From an id or a ticker to one known company, and whether it is served."""

from collections import defaultdict
from collections.abc import Container
from typing import Literal, NamedTuple

import polars as pl

from ..core.errors import SteelyardError
from ..panel.universe import REASONS

Status = Literal["ok", "out_of_universe", "not_scored", "unknown", "ambiguous"]
_NO_PRICE = "no_price"
_REASONS = REASONS | {_NO_PRICE: "No price in the month, as after a delisting"}


class Company(NamedTuple):
    """As of the published month."""

    company_id: str
    ticker: str | None
    name: str | None
    sector: str | None
    in_universe: bool
    reason: str | None  # why it is out
    last_member_month: str | None


class Match(NamedTuple):
    asked: str
    status: Status
    company: Company | None = None  # None if unknown or ambiguous
    detail: str | None = None  # why it is not served


class NotServedError(SteelyardError):
    def __init__(self, match: Match, month: str, simulated: bool) -> None:
        super().__init__(match.detail)
        self.match, self.month, self.simulated = match, month, simulated


class Directory:
    def __init__(self, companies: pl.DataFrame, month: str) -> None:
        self._month = month
        self._by_id = {row[0]: Company(*row) for row in companies.select(Company._fields).iter_rows()}
        self._by_ticker: dict[str, list[Company]] = defaultdict(list)
        for company in self._by_id.values():
            if company.ticker:
                self._by_ticker[company.ticker.casefold()].append(company)

    def candidates(self, asked: str) -> list[Company]:
        """An id wins over a ticker. A ticker matches in any case, and several companies may have had it."""
        return [self._by_id[asked]] if asked in self._by_id else self._by_ticker.get(asked.casefold(), [])

    def match(self, asked: str, month: str, served: Container[str]) -> Match:
        """A shared ticker means the company that `month` serves, else the one that still trades."""
        found = self.candidates(asked)
        if not found:
            return Match(asked, "unknown", detail=f"No company has the id or ticker {asked!r}.")
        if len(found) > 1:
            found = (
                [company for company in found if company.company_id in served]
                or [company for company in found if company.reason != _NO_PRICE]
                or found
            )
        if len(found) > 1:
            ids = ", ".join(repr(company.company_id) for company in found)
            return Match(asked, "ambiguous", detail=f"The ticker {asked!r} fits {ids}. Ask by id.")
        if found[0].company_id in served:
            return Match(asked, "ok", found[0])
        return self._not_served(asked, found[0], month)

    def _not_served(self, asked: str, company: Company, month: str) -> Match:
        out = f"{company.company_id} is not in the universe in {month}"
        if month != self._month:
            return Match(asked, "out_of_universe", company, f"{out}.")
        if company.in_universe:
            detail = f"{company.company_id} is in the universe in {month} but has no score yet."
            return Match(asked, "not_scored", company, f"{detail} Run `steelyard score`.")
        reason, last = _REASONS.get(company.reason or "", company.reason), company.last_member_month
        member = f"It was last a member in {last}." if last else "It has never been a member."
        return Match(asked, "out_of_universe", company, f"{out}. {reason}. {member}")
