"""Views that a setting turns on. Each holds its own flags, and a category as one column for each value."""

from dataclasses import dataclass

import polars as pl

from .catalogue import Feature, View, missing_flag
from .compute import measure


@dataclass(frozen=True, eq=False)
class Category:
    name: str
    value: pl.Expr
    columns: dict[str, str]  # value -> the feature that is 1 for it
    other: str | None = None  # the feature that is 1 for any other value

    def code(self) -> Feature:
        """1, 2, ... for the values, so that it is carried and flagged like a number."""
        codes = {value: code for code, value in enumerate(self.columns, 1)}
        code = self.value.replace_strict(codes, default=len(codes) + 1, return_dtype=pl.Float32)
        return Feature(self.name, pl.when(self.value.is_not_null()).then(code))

    def indicators(self) -> list[Feature]:
        names = [*self.columns.values(), *filter(None, [self.other])]
        return [
            Feature(name, pl.col(self.name) == code, 0, 1, dtype=pl.Int8)
            for code, name in enumerate(names, 1)
        ]


@dataclass(frozen=True)
class OptionalView:
    name: str
    description: str
    inputs: pl.DataFrame  # the panel's rows, with the columns that the features are made of
    numbers: tuple[Feature, ...]
    categories: tuple[Category, ...]

    def view(self) -> View:
        return View(
            self.name,
            self.description,
            (*self.numbers, *self._indicators(), *map(missing_flag, self._measured())),
        )

    def compute(self, carry_months: int) -> pl.DataFrame:
        """The view's features for each universe month, without keys."""
        rows = measure(self.inputs.lazy(), self._measured(), carry_months)
        rows = rows.with_columns(one.value.cast(one.dtype).alias(one.name) for one in self._indicators())
        return rows.select(feature.name for feature in self.view().features).collect(engine="in-memory")

    def _measured(self) -> tuple[Feature, ...]:
        return (*self.numbers, *(category.code() for category in self.categories))

    def _indicators(self) -> list[Feature]:
        return [feature for category in self.categories for feature in category.indicators()]
