"""Numbers as people write them. One file uses one decimal mark, and its own cells must show which."""

import polars as pl

from .sheets import ROW, Sheet

_OTHER_MARK = {".": ",", ",": "."}
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}%?$"  # 1.234 or 1,234


def parse_numbers(sheet: Sheet, columns: list[str]) -> pl.DataFrame:
    """Text columns as floats."""
    text = sheet.cells.select(columns)
    numbers = text.cast(pl.Float64, strict=False)
    if sheet.delimiter != ";" and numbers.null_count().equals(text.null_count()):
        return numbers
    text = text.select(_without_decoration(pl.all()))
    numbers = text.select(_number(pl.all(), _decimal_mark(sheet, text)))
    for name in columns:
        if (unread := sheet.cells.filter(text[name].is_not_null() & numbers[name].is_null())).height:
            raise sheet.error(
                unread[ROW][0],
                name,
                f"{unread[name][0]!r} is not a number, or is not written like the file's other numbers. "
                "Correct it or leave the cell empty.",
            )
    return numbers


def holds_numbers(column: pl.Series) -> bool:
    """Whether a user's own column is one of numbers, even with a few bad cells. Codes such as 007 are not."""
    cells = column.drop_nulls().alias("text")
    if cells.str.contains(r"^0\d").any():
        return False
    not_plain = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).value_counts()
    text = _without_decoration(pl.col("text"))
    words = not_plain.filter(pl.coalesce(_number(text, "."), _number(text, ",")).is_null())
    return 10 * words["count"].sum() < max(len(cells), 1)


def _without_decoration(text: pl.Expr) -> pl.Expr:
    """Drop dollar signs, and write each kind of minus as a leading hyphen."""
    text = text.str.replace(r"\s*\$\s*", "").str.replace("\u2212", "-", literal=True)
    return (
        text.str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(r"^([\d.,\s]+)-$", "-$1")
        .str.replace(r"\s+%$", "%")
    )


def _number(text: pl.Expr, decimal_mark: str) -> pl.Expr:
    """The value of each cell that is well formed under this decimal mark, else null."""
    grouping = rf"[{_OTHER_MARK[decimal_mark]}\s'\u2019]"
    whole = rf"(\d*|[1-9]\d{{0,2}}({grouping}\d{{2,3}})*{grouping}\d{{3}})"
    well_formed = text.str.contains(rf"^[-+]?{whole}([{decimal_mark}]\d*)?([eE][-+]?\d+)?%?$")
    digits = text.str.replace_all(grouping, "").str.replace(",", ".").str.replace("%", "e-2")
    return pl.when(well_formed).then(digits.cast(pl.Float64, strict=False))


def _decimal_mark(sheet: Sheet, text: pl.DataFrame) -> str:
    readable = {mark: sum(text.select(_number(pl.all(), mark).count()).row(0)) for mark in _OTHER_MARK}
    if readable["."] == readable[","]:
        for name in text.columns:
            if (unsure := sheet.cells.filter(text[name].str.contains(_AMBIGUOUS))).height:
                raise sheet.error(
                    unsure[ROW][0],
                    name,
                    f"{unsure[name][0]!r} is ambiguous: nothing in the file shows whether its mark separates "
                    "thousands or decimals. Save it with commas between cells, a decimal point and no "
                    "thousands separators.",
                )
    return max(readable, key=lambda mark: readable[mark])
