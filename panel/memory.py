"""What a build needs from the months before its own, so that it equals a build of all of history.

A step that looks back puts the rows kept for it in front of each company's new rows, and says which rows
a later build will need. With nothing earlier and nothing to keep, every method leaves its rows alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from ..core.tables import Tables, company_ids
from .set_aside import settle

_COMPANY, _MONTH = pl.col("company_id"), pl.col("month")


@dataclass(frozen=True)
class Memory:
    """Rows have a company_id and a month, and are sorted by company and then in the order of time."""

    earlier: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # as a build before this one kept them
    start: int = 0  # the first month of this build's tables and panel
    next_start: int | None = None  # that of the build to keep rows for
    warm_up: int = 0  # months from a start until what is made from the panel is complete
    kept: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def first_open_month(self) -> int:
        return self.start + self.warm_up

    def company_ids(self, tables: Tables) -> pl.Series:
        """Every id in the tables or in the months before them, sorted."""
        ids = company_ids({**tables, "#earlier": self.earlier.get("ids", pl.DataFrame())})
        if self.next_start:
            self.kept["ids"] = ids.to_frame()
        return ids

    def own(self, rows: pl.DataFrame, months_before: int = 0) -> pl.DataFrame:
        """The rows of this build's months."""
        return rows.filter(self.start - months_before <= _MONTH) if self.start else rows

    def open(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of the months after the warm-up."""
        return self.own(rows, months_before=-self.warm_up)

    def is_old(self, months: int) -> pl.Expr:
        """Whether a row is more than this many months before the next build's start."""
        return (self.next_start or 0) - months > _MONTH

    def joined(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        if name not in self.earlier:
            return rows
        ids = self.earlier["ids"]["company_id"].cast(rows.schema["company_id"])
        earlier = self.earlier[name].with_columns(ids.gather(self.earlier[name]["company_id"]))
        return pl.concat([earlier, rows], how="diagonal").sort(_COMPANY, maintain_order=True)

    def keep(self, name: str, rows: pl.DataFrame, needed: pl.Expr) -> None:
        """`needed` picks among the rows before the next build's start."""
        if self.next_start:
            before = rows.lazy().with_row_index("#row").filter(self.is_old(0))
            chosen = before.filter(needed).select("#row").collect(engine="in-memory")["#row"]
            self.kept[name] = rows[chosen].with_columns(_COMPANY.to_physical())  # a position in the ids

    def continued(self, name: str, rows: pl.DataFrame, needed: pl.Expr) -> pl.DataFrame:
        self.keep(name, rows := self.joined(name, rows), needed)
        return rows

    def filled(self, name: str, rows: pl.DataFrame, value: pl.Expr) -> pl.Series:
        """For each row, the company's latest value that is not null."""
        values = rows.select(_COMPANY, _MONTH, value.alias(name))
        values = self.continued(name, values, is_last(pl.col(name).is_not_null()))
        return self.own(values.with_columns(pl.col(name).forward_fill().over(_COMPANY)))[name]

    def settled(
        self, name: str, rows: pl.DataFrame, column: str, start: pl.Expr, update: pl.Expr, needed: pl.Expr
    ) -> pl.DataFrame:
        """As `settle`, with the earlier rows in front. They stay as they were settled."""
        if name in self.earlier:
            start, update = (pl.when(self.start > _MONTH).then(column).otherwise(e) for e in (start, update))
        self.keep(name, rows := settle(self.joined(name, rows), column, start, update), needed)
        return rows

    def tally(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Figures by month, for all of history. Those before the first open month are the ones kept."""
        if name in self.earlier:
            rows = pl.concat([self.earlier[name], self.open(rows)])
        if self.next_start:
            self.kept[name] = rows.filter(self.is_old(-self.warm_up))
        return rows


NO_MEMORY = Memory()


def from_last(test: pl.Expr, count: int = 1) -> pl.Expr:
    """A company's rows from the `count`th last for which the test holds; all of them if there is none."""
    so_far = test.fill_null(False).cum_sum()
    in_all = pl.when(_COMPANY.ne_missing(_COMPANY.shift(-1))).then(so_far).backward_fill()
    return in_all - so_far < count


def is_last(test: pl.Expr, count: int = 1) -> pl.Expr:
    """A company's last `count` rows for which the test holds."""
    return test.fill_null(False) & from_last(test, count)
