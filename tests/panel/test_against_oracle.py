import pytest

from steelyard.feature_repo.catalogue import FEATURE_NAMES

from . import oracle
from .building import Built
from .markets import STYLES, market

MARKETS = {
    **{f"mixed {seed}": {"seed": seed} for seed in range(4)},
    **{style: {"seed": 10 + n, "style": style, "companies": 4} for n, style in enumerate(STYLES)},
    "three companies": {"seed": 20, "companies": 3},
    "few items": {"seed": 21, "items": ["revenue", "net_income", "equity"]},
    "one flow": {"seed": 22, "items": ["net_income"]},
    "weekly": {"seed": 23, "prices": "weekly"},
    "daily": {"seed": 24, "prices": "daily", "companies": 3, "months": 40},
}


def assert_same(frame, expected, columns, tolerance):
    actual = {(row["company_id"], row["month"]): row for row in frame.to_dicts()}
    assert actual.keys() == expected.keys()
    for key, row in expected.items():
        for column in columns:
            got, wanted = actual[key][column], row[column]
            close = None not in (got, wanted) and abs(got - wanted) <= tolerance * max(1, abs(wanted))
            assert got == wanted or close, (key, column, got, wanted)


@pytest.mark.parametrize("options", MARKETS.values(), ids=MARKETS)
def test_panel_universe_labels_and_features_follow_the_definitions(options):
    tables = market(**options)
    built = Built(**tables, settings={})
    rows = oracle.panel(tables)
    features = oracle.features(rows)

    assert built.set_aside == []
    columns = [*oracle.ITEMS, "market_cap", "in_universe", "forward_return", "label"]
    assert_same(built.panel.rows, rows, columns, 1e-9)
    assert len(features) > 50
    assert sorted(next(iter(features.values()))) == sorted(FEATURE_NAMES)
    assert_same(built.features, features, FEATURE_NAMES, 1e-6)
