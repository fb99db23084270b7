"""Every suite for a candidate release."""

from collections.abc import Callable, Sequence

import polars as pl

from ..core.months import month_text
from ..core.tables import ITEMS, LAYOUTS, Tables
from ..core.workspace import Workspace
from ..panel.set_aside import vouched_name
from .candidate import Candidate
from .checks import Suite
from .monthly import monthly_suite
from .own import Subject, own_suites
from .price_faults import index_statistics, price_months, price_statistics
from .rows import FEATURE_KEY, table_suite, view_suite, witnesses
from .statement_faults import filing_months, statement_statistics
from .universe_faults import universe_statistics

_MONTH_TEXT = month_text(pl.col("month")).alias("month")
_PANEL_COLUMNS = ("in_universe", "reason", "close", "market_cap", *ITEMS)

RowChoice = Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame]


def build_suites(
    candidate: Candidate, known: Tables, workspace: Workspace, choose: RowChoice = witnesses
) -> list[Suite]:
    """`known` holds the rows that were public by the panel's last month."""
    panel, settings = candidate.panel, workspace.settings
    known = {
        name: table.drop(map(vouched_name, table.columns), strict=False) for name, table in known.items()
    }
    own = own_suites(workspace.expectations, _subjects(candidate, known))

    ids = pl.col("company_id").cast(panel.rows.schema["company_id"], strict=False)
    prices, statements = (
        known[name].with_columns(ids).drop_nulls(LAYOUTS[name].never_blank)
        for name in ("prices", "statements")
    )
    months = price_months(prices)
    filings = filing_months(statements, settings.data.filing_lag_months, panel.memory)
    features = choose(candidate.features, FEATURE_KEY).with_columns(_MONTH_TEXT)
    statistics = {
        "prices": price_statistics(months, panel),
        "statements": statement_statistics(filings, months.select(FEATURE_KEY)),
        "index": index_statistics(known["index"], panel, settings.universe),
        "universe": universe_statistics(candidate, filings, months),
    }
    return [
        *(table_suite(layout, choose(known[name], layout.key)) for name, layout in LAYOUTS.items()),
        *(monthly_suite(subject, found, panel.memory) for subject, found in statistics.items()),
        *(view_suite(view, features) for view in candidate.views),
        *own,
    ]


def _subjects(candidate: Candidate, known: Tables) -> dict[str, Subject]:
    """What users' expectations can be about."""
    features = candidate.features.lazy().with_columns(_MONTH_TEXT)
    built = {
        "panel": candidate.panel.rows.lazy().select("company_id", _MONTH_TEXT, *_PANEL_COLUMNS),
        **{
            view.name: features.select(*FEATURE_KEY, *(feature.name for feature in view.features))
            for view in candidate.views
        },
    }
    tables = {name: (known[name].lazy(), layout.key) for name, layout in LAYOUTS.items()}
    return tables | {name: (rows, FEATURE_KEY) for name, rows in built.items()}
