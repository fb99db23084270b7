"""Price files from Yahoo Finance, yfinance and Stooq: back-adjusted closes under tickers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from ...core.errors import SteelyardError
from ...core.progress import note
from ...core.tables import Layout, Tables
from ..parse import parse_sheet
from ..quotes.lookup import earlier
from ..quotes.owners import plain_ticker
from ..sheets import ROW, Grid, Sheet
from .bars import dated_by_close
from .closes import as_quotes, in_series, undo_adjustments
from .files import TableFile, each_file, heading, sheet_with

_COLUMNS = {
    "date": ("date", "datetime", "data"),
    "symbol": ("ticker", "symbol"),
    "close": ("close", "zamkniecie", "closepriceadjustedforsplits"),
    "value": ("adjclose", "adjustedclose"),
    "split": ("stocksplits", "splits"),
    "dividend": ("dividends",),
}
_NAMES = {text: name for name, texts in _COLUMNS.items() for text in texts}
_OTHER_FIELDS = {"open", "high", "low", "volume", "vol", "capitalgains", "otwarcie", "wolumen"}
_FIELDS = {text for text, name in _NAMES.items() if name not in ("date", "symbol")} | _OTHER_FIELDS
_TYPES = {"date": pl.Date, "symbol": pl.String} | dict.fromkeys(
    ("close", "value", "split", "dividend"), pl.Float64
)
BATCH_ROWS = 2_000_000  # daily rows are thinned in batches, so memory stays flat
_SP500 = ["^GSPC", "^SPX"]
_PAIR = re.compile(r"\('(.*)', '(.*)'\)")  # how pandas names a two-level column in Parquet


def read_yahoo(paths: Sequence[Path], stored: Tables) -> Tables:
    return _read(paths, "yahoo")


def read_stooq(paths: Sequence[Path], stored: Tables) -> Tables:
    return _read(paths, "stooq")


def _read(paths: Sequence[Path], source: str) -> Tables:
    batches, waiting, done = [], [], 0
    for found in each_file(paths, _read_file, "table with the columns Date and Close"):
        waiting.append(found)
        if sum(rows.height for _, rows in waiting) > BATCH_ROWS:
            batches.append(_quotes(waiting, source, done))
            waiting, done = [], done + len(waiting)
    quotes = pl.concat([*batches, _quotes(waiting, source, done)] if waiting else batches)
    if quotes.is_empty():
        raise SteelyardError(f"{paths[0]} holds no closes.")
    quotes = quotes.with_columns(plain_ticker(pl.col("symbol").str.replace(r"(?i)\.us$", "")))

    symbol = pl.col("symbol")
    index = quotes.filter(symbol.is_in(_SP500)).select("date", level="close").unique("date", keep="last")
    if (
        others := quotes.filter(symbol.str.starts_with("^"), ~symbol.is_in(_SP500))["symbol"]
        .unique()
        .to_list()
    ):
        note(f"Skipping indexes other than the S&P 500: {', '.join(sorted(others)[:5])}")
    tables = {"quotes": quotes.filter(~symbol.str.starts_with("^")), "index": index.sort("date")}
    return {name: table for name, table in tables.items() if table.height}


def _quotes(files: list[tuple[str, pl.DataFrame]], source: str, first_part: int) -> pl.DataFrame:
    rows = in_series([rows for _, rows in files], [name for name, _ in files])
    rows = undo_adjustments(dated_by_close(rows, weeks_named_by_start=source == "yahoo"))
    if "unpriced" in rows:  # such a row can carry its split onward, but it cannot be the latest close
        rows = rows.filter(~(pl.col("unpriced").fill_null(False) & earlier(pl.col("date"), -1).is_null()))
    return as_quotes(rows, source).with_columns(pl.col("part") + first_part)


def _score(row: Sequence[str]) -> int:
    names = [heading(_split_pair(cell)[0]) for cell in row if not cell[:1].isdecimal()]
    return 2 * sum(name in _FIELDS for name in names) + sum(_NAMES.get(name) == "date" for name in names)


def _split_pair(text: str) -> tuple[str, str]:
    """A heading's field and ticker."""
    if not (match := _PAIR.fullmatch(text)):
        return text, ""
    return (match[2], match[1]) if heading(match[2]) in _FIELDS else (match[1], match[2])


def _read_file(file: TableFile) -> list[tuple[str, pl.DataFrame]]:
    tables = []
    for grid in file.grids(_score):
        if parts := list(_tables_in(grid, file)):
            rows = pl.concat(parts, how="diagonal") if len(parts) > 1 else parts[0]
            tables.append((grid.source, _priced(rows).with_columns(saved=pl.lit(file.saved))))
    return tables


def _priced(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a close. A split on a day without one has still adjusted the earlier closes."""
    priced = pl.col("close") > 0
    if "split" not in rows or rows.filter(pl.col("split") > 0, ~priced.fill_null(False)).is_empty():
        return rows.filter(priced)
    rows = rows.filter(priced | (pl.col("split") > 0)).sort("symbol", "date")
    closes = pl.col(name for name in ("close", "value") if name in rows)
    return rows.with_columns(
        pl.when(priced).then(closes).forward_fill().over("symbol"), unpriced=~priced.fill_null(False)
    ).drop_nulls("close")


def _tables_in(grid: Grid, file: TableFile) -> Iterator[pl.DataFrame]:
    fields, tickers, grid = _header(grid)
    shared = {name: fields.index(name) for name in ("date", "symbol") if name in fields}
    places: dict[str, dict[str, int]] = {}
    for position, (field, ticker) in enumerate(zip(fields, tickers, strict=True)):
        if (
            field
            and field not in shared
            and places.setdefault(ticker, {}).setdefault(field, position) != position
        ):
            raise SteelyardError(f"{grid.source} has two columns named {grid.header[position]}. Remove one.")
    places = {ticker: found for ticker, found in places.items() if found.keys() & {"close", "value"}}
    if "date" not in shared or not places:
        return
    positions = shared | {
        f"{ticker} {field}".strip(): at for ticker in places for field, at in places[ticker].items()
    }
    types = {name: _TYPES[name.rpartition(" ")[2]] for name in positions}
    rows = _parse(sheet_with(grid, Layout("prices", types, tuple(shared), tuple(shared)), positions))

    for ticker, found in places.items():
        names = {field: f"{ticker} {field}".strip() for field in found}
        # Beside Adj Close, Close is adjusted for splits alone. By itself it is adjusted for dividends too.
        split_only = "close" in names and "value" in names
        names = names if split_only else {"close": names.pop("value", "")} | names
        symbol = pl.col("symbol") if "symbol" in shared else pl.lit(ticker or _ticker_named(grid, file))
        yield rows.select("date", symbol=symbol, split_only=split_only, **names)


def _header(grid: Grid) -> tuple[list[str], list[str], Grid]:
    """Each column's field and ticker, and the grid without yfinance's further header rows."""
    texts, tickers = map(list, zip(*map(_split_pair, grid.header), strict=True))
    headings = list(map(heading, texts))
    # The dates lie under the name of the header's top level, if it has one.
    corner = next((headings.index(name) for name in ("price", "attributes", "") if name in headings), None)
    if corner is not None and "date" not in map(_NAMES.get, headings):
        top = [[str(cell or "").strip() for cell in row] for row in grid.cells.head(8).rows()]
        labels = ("", "ticker", "symbols", "date", "datetime")
        skipped = next((at for at, row in enumerate(top) if heading(row[corner]) not in labels), len(top))
        rows = [row for row in (*top[:skipped], grid.above) if len(row) == len(texts)]
        rows = [row for row in rows if any(row[:corner]) or any(row[corner + 1 :])]
        tickers, texts = _filled(rows[0]) if rows else tickers, _filled(texts)
        texts[corner] = "date"
        grid = replace(grid, cells=grid.cells.slice(skipped), first_row=grid.first_row + skipped)
    fields = [_NAMES.get(heading(text), "") for text in texts]
    # A table of closes alone, with a column for each ticker.
    others = [text.strip() for text, field in zip(texts, fields, strict=True) if not field and text.strip()]
    if (
        "symbol" not in fields
        and not any(heading(text) in _FIELDS for text in texts)
        and all(map(_is_ticker, others))
    ):
        return (
            [field or ("close" if text.strip() else "") for text, field in zip(texts, fields, strict=True)],
            [text.strip() for text in texts],
            grid,
        )
    return fields, tickers, grid


def _filled(row: Sequence[str]) -> list[str]:
    """A merged cell's text, in each of its columns."""
    return (
        pl.Series([cell.strip() or None for cell in row], dtype=pl.String)
        .forward_fill()
        .fill_null("")
        .to_list()
    )


def _is_ticker(text: str) -> bool:
    return bool(re.fullmatch(r"\^?[A-Z0-9]{1,6}([-.][A-Z]{1,3}){0,2}", text))


def _ticker_named(grid: Grid, file: TableFile) -> str:
    """From names such as AAPL.csv, aapl_us_d.csv, AAPL (1).csv and prices_AAPL.csv, or from a worksheet's."""
    worksheet = re.search(r" \[(.*)\]$", grid.source)
    if worksheet and _is_ticker(worksheet[1]):
        return worksheet[1]
    name = re.sub(r"(?i)( ?\(\d+\))?(\.(csv|tsv|txt|parquet|xlsx?))(\.gz)?$", "", file.name)
    if stooq := re.search(
        r"(?i)(?:^|[_ ])(\^?[a-z0-9-]+?(?:_[a-z])?)[._]us(?:_[dwmqy])?$|^(\^[a-z]+)_[dwmqy]$", name
    ):
        return (stooq[1] or stooq[2]).upper()
    words = re.split(r"[_ ]+", name)
    if (
        len(words) == 1
        and _is_ticker(name.upper())
        and name.lower() not in ("prices", "data", "table", "quotes")
    ):
        return name.upper()
    if len(words) == 2 and len(words[1]) == 1 and _is_ticker(name.replace("_", "-")):
        return name
    if len(named := [word for word in words if _is_ticker(word) and not word.isdecimal()]) == 1:
        return named[0]
    raise SteelyardError(
        f"{grid.source} does not say whose prices it holds. Name it after the ticker, such as AAPL.csv, "
        "or add a Ticker column."
    )


def _parse(sheet: Sheet) -> pl.DataFrame:
    """Files come in thousands, so cells as the vendor wrote them skip the search for their format."""
    if sheet.delimiter == "," and set(sheet.cells.drop(ROW).dtypes) == {pl.String}:
        columns = [_as_written(column, sheet.layout.columns[column.name]) for column in sheet.cells.drop(ROW)]
        if all(column is not None for column in columns):
            return pl.DataFrame(columns)
    return parse_sheet(sheet)


def _as_written(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    if dtype == pl.String:
        return text if text.unique().str.contains(r"^\S+$").all() else None
    if dtype == pl.Float64:
        values = text.cast(pl.Float64, strict=False)
        blanks = values.null_count() and text.is_in(["", "null"]).sum()
        return values if values.null_count() == blanks and values.is_finite().all() else None
    compact = text.len() and len(text[0] or "") == 8
    days = (text if compact else text.str.head(10)).str.to_date(
        "%Y%m%d" if compact else "%Y-%m-%d", strict=False, cache=False
    )
    return days if not days.null_count() and days.dt.year().is_between(1900, 2199).all() else None
