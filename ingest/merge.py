"""Adding new rows to the stored tables, by key."""

from datetime import date

import polars as pl

from ..core.errors import SteelyardError
from ..core.tables import COMPANIES, LAYOUTS, PRICES, SIMULATED_PREFIX, Tables, company_ids
from .overlaps import merge_prices
from .read import last_filled, stack

_ATTRIBUTES = [name for name in COMPANIES.columns if name not in COMPANIES.key]


def merge_tables(stored: Tables, new: Tables, first_unpublished_day: date | None) -> Tables:
    """The tables in `new`, merged into their stored versions. A blank never erases a stored value."""
    merged = {}
    for name, rows in new.items():
        old = stored[name]
        if name == COMPANIES.name:
            rows = _date_changes(old, rows, first_unpublished_day)
        is_prices = name == PRICES.name
        merged[name] = (
            merge_prices(old, rows) if is_prices else last_filled(stack([old, rows]), LAYOUTS[name].key)
        )
    return merged


def _date_changes(
    stored: pl.DataFrame, new: pl.DataFrame, first_unpublished_day: date | None
) -> pl.DataFrame:
    """Make an undated change to a known company hold from the first month not yet published.

    `undated` marks the rows that came without `valid_from`, so that the same file again is no change.
    """
    new = new.with_columns(undated=pl.col("valid_from").is_null())
    if stored.is_empty() or first_unpublished_day is None:
        return new
    is_snapshot = pl.col("undated").all().over("company_id") & pl.col("company_id").is_in(
        stored["company_id"].implode()
    )
    last_snapshot = stored.sort("undated", "valid_from").unique("company_id", keep="last")
    changes = (
        new.filter(is_snapshot)
        .join(last_snapshot, on="company_id", suffix="_old")
        .with_columns(pl.coalesce(name, f"{name}_old") for name in _ATTRIBUTES)
        .filter(pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_old")) for name in _ATTRIBUTES))
        .with_columns(valid_from=first_unpublished_day)
    )
    return pl.concat([new.filter(~is_snapshot), changes.select(new.columns)])


def check_ids(stored: Tables, new: Tables, typed_ids: bool) -> None:
    """Ids that are not `typed_ids` come from a vendor's own scheme, where a gvkey may look like a CIK."""
    ids = pl.concat([company_ids(stored), company_ids(new)]).unique().sort()
    if ids.str.starts_with(SIMULATED_PREFIX).n_unique() > 1:
        raise SteelyardError(
            "Simulated and real companies cannot share a workspace. Use another --workspace."
        )
    # What a spreadsheet or a float column makes of an id that looks like a number.
    as_number = pl.col("company_id").str.replace(r"^0*(\d+)(\.0+)?$", "$1")
    twins = ids.to_frame().group_by(as_number.alias("number"), maintain_order=True).agg("company_id")
    unseen = pl.col("company_id").list.eval(~pl.element().is_in(company_ids(stored).implode())).list.any()
    for spellings in twins.filter(pl.col("company_id").list.len() > 1, typed_ids).filter(unseen)[
        "company_id"
    ]:
        holders = [_tables_holding(spelling, stored, new) for spelling in spellings]
        if holders[0] != holders[1]:
            raise SteelyardError(
                f"The id {spellings[0]!r} ({holders[0]}) does not match {spellings[1]!r} ({holders[1]}): a "
                "spreadsheet has probably read the ids as numbers and dropped their leading zeros. "
                "Export again with company_id as text."
            )


def _tables_holding(company_id: str, stored: Tables, new: Tables) -> str:
    return ", ".join(
        f"{origin} {name}"
        for origin, tables in (("stored", stored), ("new", new))
        for name, table in tables.items()
        if "company_id" in table and company_id in table["company_id"]
    )
