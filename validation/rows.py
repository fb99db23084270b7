"""A suite for each input table and each view: keys, blanks and ranges, which every row must meet.

Great Expectations is shown only the witnesses: the rows with each column's least and greatest value, its
first blank, and a repeated key. A check of this kind fails on them exactly when it fails on all the rows.
"""

import sys
from collections.abc import Sequence

import numpy as np
import polars as pl

from ..core.tables import Layout
from ..feature_repo.catalogue import View
from .checks import Check, Expectation, Suite, expect

FEATURE_KEY = ("company_id", "month")
_LARGEST = sys.float_info.max
_INGEST_AGAIN = "correct the file and ingest it into a new workspace"
_OUR_FAULT = "check the feature's definition, and report this if it is one of Steelyard's own"


def witnesses(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    numbers, floats = pl.selectors.numeric(), pl.selectors.float()
    searches = numbers.arg_min(), numbers.arg_max(), pl.all().is_null().arg_max(), floats.is_nan().arg_max()
    positions = {column.item() for search in searches for column in rows.select(search)} - {None}
    return rows[sorted(positions | _repeated(rows, key))]


def _repeated(rows: pl.DataFrame, key: Sequence[str]) -> set[int]:
    """The positions of two rows that share a key, if any do."""
    hashes = rows.select(key).hash_rows()
    if not (np.diff(np.sort(hashes.to_numpy())) == 0).any():
        return set()
    twins = rows.select(key).with_row_index().filter(pl.struct(key).is_duplicated())
    return set(twins.sort(key)["index"].head(2))


def table_suite(layout: Layout, rows: pl.DataFrame) -> Suite:
    name = layout.name
    numbers = [column for column, dtype in rows.schema.items() if dtype == pl.Float64]
    checks = [
        Check(
            f"{name}.complete_keys",
            f"every row must have a {' and a '.join(layout.never_blank)}",
            _INGEST_AGAIN,
            [expect("column_values_to_not_be_null", column=column) for column in layout.never_blank],
        ),
        _unique(name, layout.key, _INGEST_AGAIN),
    ]
    if numbers:
        finite = [_between(column, -_LARGEST, _LARGEST) for column in numbers]
        checks.append(Check(f"{name}.finite", "numbers must be finite", _INGEST_AGAIN, finite))
    return Suite(name, f"The {name} table", rows, layout.key, checks, is_whole=False)


def view_suite(view: View, features: pl.DataFrame) -> Suite:
    names = [feature.name for feature in view.features]
    ranges = [
        _between(feature.name, max(feature.low, -_LARGEST), min(feature.high, _LARGEST))
        for feature in view.features
    ]
    filled = [expect("column_values_to_not_be_null", column=name) for name in (*FEATURE_KEY, *names)]
    checks = [
        _unique(view.name, FEATURE_KEY, _OUR_FAULT),
        Check(f"{view.name}.filled", "every feature must have a value", _OUR_FAULT, filled),
        Check(f"{view.name}.in_range", "every feature must be finite and in its range", _OUR_FAULT, ranges),
    ]
    rows = features.select(*FEATURE_KEY, *names)
    return Suite(view.name, f"The {view.name} view", rows, FEATURE_KEY, checks, is_whole=False)


def _unique(name: str, key: Sequence[str], remedy: str) -> Check:
    expectation = (
        expect("compound_columns_to_be_unique", column_list=list(key))
        if len(key) > 1
        else expect("column_values_to_be_unique", column=key[0])
    )
    return Check(f"{name}.unique_keys", f"no two rows may share ({', '.join(key)})", remedy, [expectation])


def _between(column: str, low: float, high: float) -> Expectation:
    description = "values must be finite." if -low == high == _LARGEST else None
    return expect(
        "column_values_to_be_between", column=column, min_value=low, max_value=high, description=description
    )
