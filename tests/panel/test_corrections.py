from datetime import date

import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.settings import Settings
from steelyard.panel.build import build_panel
from steelyard.panel.corrections import Waiver, corrected, read_corrections
from steelyard.panel.prices import last_finished_month

from .building import closes, filing, frames, quarterly

SECOND = 'where = { company_id = "A", period_end = 2020-06-30 }'


@pytest.fixture
def correct(tmp_path):
    def apply(*entries, table="statements", statements=None):
        path = tmp_path / "corrections.toml"
        path.write_text(
            "".join(f'[[correction]]\ntable = "{table}"\nreason = "Seen"\n{entry}\n' for entry in entries)
        )
        rows = statements or quarterly(4, shares=[1e7, 1e4, 1e7, 1e7], total_assets=1e8, revenue=2e7)
        return corrected(frames({"statements": rows, "prices": closes()}), read_corrections(path))

    return apply


def panel_of(tables):
    return build_panel(tables, Settings(), last_finished_month(tables["prices"]))


def cap_in_september(panel):
    return panel.rows.filter(month=2020 * 12 + 8)["market_cap"].item()


def test_no_file_means_no_corrections(tmp_path):
    corrections = read_corrections(tmp_path / "absent.toml")
    assert corrections.values == corrections.waivers == []


def test_a_corrected_value_is_used(correct):
    assert panel_of(correct()).set_aside["value"].to_list() == [1e4]
    panel = panel_of(correct(SECOND + "\nset = { shares_outstanding = 12_000_000 }"))
    assert panel.set_aside.is_empty()
    assert cap_in_september(panel) == 12e7


def test_a_value_that_the_user_vouches_for_is_never_set_aside(correct):
    panel = panel_of(correct(SECOND + "\nset = { shares_outstanding = 10_000 }"))
    assert 1e4 not in panel.set_aside["value"]
    assert cap_in_september(panel) == 1e5


def test_only_the_named_cells_change(correct):
    first = 'where = { company_id = "A", period_end = 2020-03-31 }\nset = { revenue = 5.5 }'
    statements = correct(SECOND + '\nset = { revenue = "", cash = 7 }', first)["statements"]
    assert statements["revenue"].to_list() == [5.5, None, 2e7, 2e7]
    assert statements["vouched_revenue"].to_list() == [True, True, False, False]
    assert statements["cash"].to_list() == [None, 7, None, None]
    assert statements["total_assets"].to_list() == [1e8] * 4


def test_a_corrected_filing_date_keeps_the_table_sorted(correct):
    rows = [filing("2020-06-30", None, revenue=1.0), filing("2020-06-30", "2020-08-01", revenue=2.0)]
    entry = 'where = { period_end = 2020-06-30, filed = "" }\nset = { filed = 2020-09-01 }'
    statements = correct(entry, statements=rows)["statements"]
    assert statements.select("filed", "revenue").rows() == [(date(2020, 8, 1), 2), (date(2020, 9, 1), 1)]


def test_a_restated_period_needs_its_filing_date(correct):
    rows = [filing("2020-06-30", "2020-08-01", revenue=1.0), filing("2020-06-30", "2021-08-02", revenue=2.0)]
    with pytest.raises(SteelyardError, match=r"2 rows .* adding filed \(2020-08-01, 2021-08-02\)"):
        correct(SECOND + "\nset = { revenue = 3 }", statements=rows)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('where = { company_id = "B" }\nset = { revenue = 1 }', "no row of statements has company_id B"),
        ("where = { company_id = 7 }\nset = { revenue = 1 }", "company_id takes text in quotes"),
        ('where = { period_end = "2020-06-30" }\nset = { revenue = 1 }', "a date without quotes"),
        ("where = { period_end = 2020-06-30T00:00:00 }\nset = { revenue = 1 }", "period_end"),
        ("where = { revenue = 1 }\nset = { revenue = 1 }", "takes only the key"),
        (SECOND + "\nset = { sales = 1 }", "no column 'sales'"),
        (SECOND + '\nset = { revenue = "1,000" }', "revenue takes a number"),
        (SECOND + "\nset = { revenue = nan }", "revenue"),
        (SECOND + "\nset = { revenue = true }", "revenue"),
        (SECOND + "\nset = { period_months = 5 }", "3, 6, 9 or 12"),
        (SECOND + "\nset = { period_end = 2020-07-01 }", "cannot be set"),
        (SECOND, "set: Field required"),
        (SECOND + "\nset = {", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(correct, entry, message):
    with pytest.raises(SteelyardError, match=rf"corrections\.toml.*{message}"):
        correct(entry)


def test_an_unknown_table_and_two_values_for_a_cell_are_refused(correct):
    entry = SECOND + "\nset = { revenue = 1 }"
    with pytest.raises(SteelyardError, match="correction 1: there is no table 'filings'"):
        correct(entry, table="filings")
    with pytest.raises(SteelyardError, match="correction 2: an earlier correction already sets revenue"):
        correct(entry, entry)


@pytest.mark.parametrize("value", ["close = 0", "close = -5", "split_ratio = 0", "total_return = -1.5"])
def test_a_price_that_cannot_be_is_refused(correct, value):
    with pytest.raises(SteelyardError, match="cannot be"):
        correct(f'where = {{ company_id = "A", date = 2020-06-30 }}\nset = {{ {value} }}', table="prices")


@pytest.mark.parametrize(
    "keys",
    [
        "",
        'reason = " "',
        'reason = "x"\nfirst_month = "2020-13"',
        'reason = "x"\nfirst_month = "2021-01"\nlast_month = "2020-01"',
    ],
)
def test_a_waiver_needs_a_reason_and_real_months(tmp_path, keys):
    (path := tmp_path / "corrections.toml").write_text(f'[[waiver]]\ncheck = "index.stale"\n{keys}')
    with pytest.raises(SteelyardError, match=r"reason|first_month"):
        read_corrections(path)


def test_a_waiver_covers_only_its_months_and_columns():
    waiver = Waiver(check="c", reason="r", first_month="2020-02", last_month="2020-03", columns=["cash"])
    months = ("2020-01", "2020-02", "2020-03", "2020-04", None)
    assert [waiver.covers(month, "cash") for month in months] == [False, True, True, False, False]
    assert not waiver.covers("2020-02", "capex")
    assert Waiver(check="c", reason="r").covers(None, None)
