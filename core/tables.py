"""The plain tables: their columns, types and keys."""

from dataclasses import dataclass

import polars as pl

FLOWS = (
    "revenue",
    "cost_of_revenue",
    "sga_expense",
    "operating_income",
    "net_income",
    "operating_cash_flow",
    "capex",
)
BALANCES = (
    "cash",
    "receivables",
    "inventory",
    "current_assets",
    "ppe_net",
    "intangibles",
    "total_assets",
    "payables",
    "short_term_debt",
    "current_liabilities",
    "long_term_debt",
    "total_liabilities",
    "equity",
)
ITEMS = FLOWS + BALANCES
SIGNED_ITEMS = ("operating_income", "net_income", "operating_cash_flow", "equity")
UNSIGNED_ITEMS = tuple(item for item in ITEMS if item not in SIGNED_ITEMS)

# Every simulated company's id starts with this, so every row made from one says what it is.
SIMULATED_PREFIX = "SIMULATED-"
SIMULATED_NOTICE = "SIMULATED DATA: this says nothing about any real market."

Tables = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Layout:
    name: str
    columns: dict[str, type[pl.DataType]]
    key: tuple[str, ...]
    required: tuple[str, ...]
    optional_table: bool = False
    open_ended: bool = False  # whether users may add columns of their own
    dates: tuple[str, ...] = ()  # if any, it is stored in a file for each year of the latest of them

    @property
    def never_blank(self) -> tuple[str, ...]:
        return tuple(column for column in self.required if column in self.key)

    @property
    def year(self) -> pl.Expr:
        return pl.max_horizontal(self.dates).dt.year()

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.columns)


COMPANIES = Layout(
    "companies",
    dict.fromkeys(("company_id", "ticker", "name", "exchange", "country", "sector"), pl.String)
    | {"sic": pl.Int32, "listed": pl.Date, "valid_from": pl.Date},
    key=("company_id", "valid_from"),
    required=("company_id",),
)
STATEMENTS = Layout(
    "statements",
    {"company_id": pl.String, "period_end": pl.Date, "filed": pl.Date, "period_months": pl.Int32}
    | dict.fromkeys(("shares_outstanding", *ITEMS), pl.Float64),
    key=("company_id", "period_end", "period_months", "filed"),
    required=("company_id", "period_end"),
    dates=("period_end", "filed"),
)
PRICES = Layout(
    "prices",
    {"company_id": pl.String, "date": pl.Date}
    | dict.fromkeys(
        ("close", "split_ratio", "total_return", "delisting_return", "shares_outstanding"), pl.Float64
    ),
    key=("company_id", "date"),
    required=("company_id", "date", "close"),
    dates=("date",),
)
INDEX = Layout(
    "index",
    {"date": pl.Date, "level": pl.Float64},
    key=("date",),
    required=("date", "level"),
    optional_table=True,
)
EXTRAS = Layout(
    "extras",
    {"company_id": pl.String, "date": pl.Date},
    key=("company_id", "date"),
    required=("company_id", "date"),
    optional_table=True,
    open_ended=True,
)
LAYOUTS = {layout.name: layout for layout in (COMPANIES, STATEMENTS, PRICES, INDEX, EXTRAS)}


def empty_tables(layouts: dict[str, Layout] = LAYOUTS) -> Tables:
    return {name: layout.empty() for name, layout in layouts.items()}


def company_ids(tables: Tables) -> pl.Series:
    """Every id in any table, sorted."""
    ids = [table["company_id"].unique() for table in tables.values() if "company_id" in table]
    return pl.concat([pl.Series("company_id", [], pl.String), *ids]).unique().sort()


def is_simulated(ids: pl.Series) -> bool:
    return ids.cast(pl.String).str.starts_with(SIMULATED_PREFIX).any()
