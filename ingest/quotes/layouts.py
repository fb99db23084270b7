"""The two tables that the workspace keeps for the vendor readers."""

from enum import IntEnum, StrEnum

import polars as pl

from ...core.tables import Layout


class Basis(StrEnum):
    """What a series' closes are. Where two series cover a company's day, the earlier one here is used."""

    TRADED = "traded"
    SPLITS_UNDONE = "splits_undone"  # with the splits that its file lists
    BOTH_UNDONE = "both_undone"  # with the splits and dividends that its file lists
    SPLIT_ADJUSTED = "split_adjusted"
    ADJUSTED = "adjusted"  # for splits and dividends
    UNCLEAR = "unclear"  # adjusted for splits, and perhaps for dividends


class Recency(IntEnum):
    """How sure it is that nothing after a file's last day has adjusted its closes."""

    UNKNOWN = 0
    WHOLE_CENTS = 1  # its last closes are in whole cents, which a later split or dividend would have spoilt
    FRESH = 2  # it was saved within days of its last row


# What CRSP says of a security month by month.
HISTORY = ("ticker", "name", "exchange", "country", "sic")
SYMBOL = ("source", "symbol")
SERIES = (*SYMBOL, "basis", "part")  # a series has a part for each file that could not be joined to it

QUOTES = Layout(
    "quotes",
    dict.fromkeys((*SYMBOL, "basis"), pl.String)
    | {"part": pl.Int32, "date": pl.Date}
    # Here a null split_ratio is unknown, and 1 is none.
    | dict.fromkeys(("close", "split_ratio", "total_return", "delisting_return"), pl.Float64)
    | dict.fromkeys(("shares_outstanding", "later_splits"), pl.Float64)
    | dict.fromkeys(("ticker", "name", "exchange", "country", "issuer"), pl.String)
    | {"sic": pl.Int32, "recency": pl.Int8}
    # The last days of runs of closes in fractions of a cent, and in multiples of five cents.
    | {"fractional_until": pl.Date, "nickels_until": pl.Date}
    # A later download had lowered every close up to this day by this many times.
    | {"rescaled_after": pl.Date, "rescaled_by": pl.Float64},
    key=(*SERIES, "date"),
    required=(*SYMBOL, "date"),
)
# The id that a symbol has in another scheme. `source` is "crsp", "sharadar" or "cik".
LINKS = Layout(
    "links",
    dict.fromkeys((*SYMBOL, "target"), pl.String) | {"start": pl.Date, "end": pl.Date, "primary": pl.Boolean},
    key=(*SYMBOL, "start", "target"),
    required=(*SYMBOL, "target"),
)
HELD = {layout.name: layout for layout in (QUOTES, LINKS)}
