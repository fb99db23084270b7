"""What the readers share: finding files, and shaping what they return."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import polars as pl

from ...core.errors import SteelyardError
from ...core.tables import COMPANIES, ITEMS, STATEMENTS, Layout
from ..quotes.derive import without_derived
from ..read import last_filled

_MAJOR = pl.col("exchange").str.contains(r"(?i)^(nyse|nasdaq|amex)")


def files_under(paths: Sequence[Path], endings: tuple[str, ...]) -> list[Path]:
    """The files named, and those in the folders named at any depth, hidden ones apart."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise SteelyardError(f"{path} does not exist.")
        found = [file for file in _walk(path) if file.name.lower().endswith(endings)]
        if not found:
            raise SteelyardError(f"Found no file ending in {', '.join(endings)} in {path}.")
        files += found
    return list(dict.fromkeys(files))


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts):
            yield file


def shaped(rows: pl.DataFrame, layout: Layout, *extra: str) -> pl.DataFrame:
    """Exactly the layout's columns and types, and the `extra` ones."""
    rows = rows.with_columns(pl.lit(None).alias(name) for name in layout.columns if name not in rows)
    return rows.select(*layout.columns, *extra).cast(pl.Schema(layout.columns))


def snapshot(companies: pl.DataFrame, stored: pl.DataFrame, taken: date | None) -> pl.DataFrame:
    """Company rows from today's facts. Being off the major exchanges holds from `taken`, not for the past."""
    extra = [name for name in companies.columns if name not in COMPANIES.columns]
    companies = shaped(companies, COMPANIES, *extra)
    stored = without_derived(stored)
    latest = stored.unique("company_id", keep="last").select("company_id", was="exchange", was_major=_MAJOR)
    rows = companies.join(latest, on="company_id", how="left")
    off = ~_MAJOR | ~pl.col("was_major")
    moves = rows.filter(off, pl.col("exchange").is_not_null(), pl.col("exchange").ne_missing(pl.col("was")))
    first = stored.unique("company_id", keep="first").select(*COMPANIES.columns)
    # A dated row stands alone, so it needs every detail. The past keeps those that it has.
    moves = last_filled(
        pl.concat([first.join(moves, on="company_id", how="semi"), moves], how="diagonal"), ("company_id",)
    ).with_columns(valid_from=pl.lit(taken or date.today()))
    past = rows.filter(off).with_columns(exchange=pl.lit(None, pl.String))
    past = last_filled(
        pl.concat([past, first.join(past, on="company_id", how="semi")], how="diagonal"), ("company_id",)
    )
    rows = pl.concat([rows.filter(~off.fill_null(False)), past, moves], how="diagonal")
    return last_filled(rows.select(companies.columns), COMPANIES.key)


def cik_links(rows: pl.DataFrame) -> pl.DataFrame:
    """Links from `company_id` to `cik`, which let a vendor's prices meet the SEC's statements."""
    known = rows.filter(pl.col("cik").str.contains(r"^\d*[1-9]\d*$")).unique("company_id", keep="last")
    return known.select(source=pl.lit("cik"), symbol="company_id", target=pl.col("cik").str.zfill(10))


def revisions_from_today(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """For a vendor that overwrites restated figures: what differs from the stored ones counts from today."""
    period = ("company_id", "period_end", "period_months")
    values = ("shares_outstanding", *ITEMS)
    known = last_filled(stored.join(new, on=period, how="semi").select(*STATEMENTS.columns), period)
    rows = new.join(known.with_columns(known=True), on=period, how="left", suffix="_known")
    revised = pl.any_horizontal((pl.col(name) != pl.col(f"{name}_known")).fill_null(False) for name in values)
    # Figures that fill a gap join the period's latest row, since nothing shows that they are restated.
    filed = pl.when(revised).then(pl.lit(date.today())).when("known").then("filed_known").otherwise("filed")
    return rows.with_columns(filed=filed).select(new.columns)
