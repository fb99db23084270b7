"""The suites for a candidate release. `known` holds the rows that were public by the panel's last month."""

from collections.abc import Callable, Sequence

import polars as pl

from ..core.months import month_text
from ..core.settings import Settings
from ..core.tables import ITEMS, LAYOUTS, Tables
from ..panel.set_aside import vouched_name
from .candidate import Candidate
from .checks import Suite
from .monthly import monthly_suite
from .own import Subject
from .price_faults import index_statistics, price_months, price_statistics
from .rows import FEATURE_KEY, table_suite, view_suite, witnesses
from .statement_faults import filing_months, statement_statistics
from .universe_faults import universe_statistics

_MONTH_TEXT = month_text(pl.col("month")).alias("month")
_PANEL_COLUMNS = ("in_universe", "reason", "close", "market_cap", *ITEMS)

RowChoice = Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame]


def row_suites(candidate: Candidate, known: Tables, choose: RowChoice = witnesses) -> list[Suite]:
    features = choose(candidate.features, FEATURE_KEY).with_columns(_MONTH_TEXT)
    return [
        *(table_suite(layout, choose(known[name], layout.key)) for name, layout in LAYOUTS.items()),
        *(view_suite(view, features) for view in candidate.views),
    ]


def monthly_suites(candidate: Candidate, known: Tables, settings: Settings) -> list[Suite]:
    panel = candidate.panel
    ids = pl.col("company_id").cast(panel.rows.schema["company_id"], strict=False)
    prices, statements = (
        known[name].with_columns(ids).drop_nulls(LAYOUTS[name].never_blank)
        for name in ("prices", "statements")
    )
    months = price_months(prices)
    filings = filing_months(statements, settings.data.filing_lag_months, panel.memory)
    statistics = {
        "prices": price_statistics(months, panel),
        "statements": statement_statistics(filings, months.select(FEATURE_KEY)),
        "index": index_statistics(known["index"], panel, settings.universe),
        "universe": universe_statistics(candidate, filings, months),
    }
    return [monthly_suite(subject, found, panel.memory) for subject, found in statistics.items()]


def subjects(candidate: Candidate, known: Tables) -> dict[str, Subject]:
    """What users' expectations can be about."""
    features = candidate.features.lazy().with_columns(_MONTH_TEXT)
    built = {
        "panel": candidate.panel.rows.lazy().select("company_id", _MONTH_TEXT, *_PANEL_COLUMNS),
        **{
            view.name: features.select(*FEATURE_KEY, *(feature.name for feature in view.features))
            for view in candidate.views
        },
    }
    marks = pl.selectors.starts_with(vouched_name(""))
    tables = {name: (known[name].lazy().drop(marks), layout.key) for name, layout in LAYOUTS.items()}
    return tables | {name: (rows, FEATURE_KEY) for name, rows in built.items()}
