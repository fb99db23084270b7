"""What every reader, and every mix of them, must make of the same company."""

import gzip
import zipfile

import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.tables import LAYOUTS
from steelyard.core.workspace import Workspace

from . import acme
from .helpers import Desk


def with_sec(source, files):
    return lambda desk: [("sec", acme.sec(desk)), (source, files(desk))]


def with_mapping(files):
    return lambda desk: [(desk.folder / "mapping.toml", files(desk))]


# The runs that deliver Acme, its id, and how near market cap must be. Filings do not date a dividend.
ROUTES = {
    "sec, yahoo": (with_sec("yahoo", acme.yahoo), acme.CIK, 1e-9),
    "sec, yahoo adjusted with actions": (
        with_sec("yahoo", lambda d: acme.yahoo(d, "adjusted actions")),
        acme.CIK,
        1e-9,
    ),
    "sec, yahoo web": (with_sec("yahoo", lambda desk: acme.yahoo(desk, "web")), acme.CIK, 1e-9),
    "sec, stooq": (with_sec("stooq", acme.stooq), acme.CIK, 0.012),
    "sec, sharadar": (with_sec("sharadar", lambda desk: acme.sharadar(desk)[1:]), acme.CIK, 1e-9),
    "sec, compustat": (with_sec("compustat", lambda desk: acme.compustat(desk)[1:]), acme.CIK, 1e-9),
    "sec, crsp": (with_sec("crsp", lambda desk: acme.crsp(desk)[1:]), acme.CIK, 1e-9),
    "sharadar": (lambda desk: [("sharadar", acme.sharadar(desk))], acme.PERMATICKER, 1e-9),
    "compustat": (lambda desk: [("compustat", acme.compustat(desk))], acme.GVKEY, 1e-9),
    "compustat, crsp": (
        lambda desk: [("compustat", acme.compustat(desk)[:2]), ("crsp", acme.crsp(desk))],
        acme.GVKEY,
        1e-9,
    ),
    "compustat, ciz": (
        lambda d: [("compustat", acme.compustat(d)[:2]), ("crsp", acme.crsp(d, ciz=True))],
        acme.GVKEY,
        1e-9,
    ),
    "mapping": (with_mapping(acme.mapped), "E-1", 1e-9),
}


class Route:
    def __init__(self, name, folder):
        deliver, self.company, self.tolerance = ROUTES[name]
        self.desk = Desk(folder)
        self.runs = deliver(self.desk)
        for source, files in self.runs:
            self.desk.ingest(source, *files)
        self.panel = self.desk.panel()

    def column(self, name):
        return dict(self.panel.filter(pl.col("month") >= "2019-04").select("month", name).iter_rows())


@pytest.fixture(scope="module", params=ROUTES)
def route(request, tmp_path_factory):
    return Route(request.param, tmp_path_factory.mktemp("route"))


def test_tables_are_plain(route):
    for name, layout in LAYOUTS.items():
        table = route.desk.table(name)
        assert table.select(*layout.columns).schema == layout.empty().schema
        assert table.select(layout.key).equals(table.select(layout.key).unique().sort(layout.key))


def test_one_company_with_the_right_items(route):
    assert set(route.panel["company_id"]) == {route.company}
    items = route.panel.filter(month="2020-06").select(
        "revenue", "operating_cash_flow", "capex", "total_assets"
    )
    assert items.row(0) == (4 * acme.REVENUE, 4 * acme.CASH_FLOW, 4 * acme.CAPEX, acme.ASSETS)
    assert set(route.column("in_universe").values()) == {True}


def test_a_quarter_does_not_count_before_it_is_filed(route):
    periods = route.column("period_end")
    assert (str(periods["2020-04"]), str(periods["2020-06"])) == ("2019-12-31", "2020-03-31")


def test_market_caps_and_returns_are_right_across_the_split(route):
    caps, returns = route.column("market_cap"), route.column("forward_return")
    assert caps == pytest.approx({month: acme.MARKET_CAPS[month] for month in caps}, rel=route.tolerance)
    assert returns == pytest.approx({month: acme.FORWARD_RETURNS[month] for month in returns}, abs=1e-4)
    assert route.desk.table("prices")["split_ratio"].drop_nulls().to_list() == [4]


def test_the_same_files_again_change_nothing(route):
    before = Workspace(route.desk.workspace).state.tables
    for source, files in route.runs:
        route.desk.ingest(source, *files)
    assert Workspace(route.desk.workspace).state.tables == before


def test_packed_files_one_at_a_time_in_reverse_order_give_the_same_panel(route, desk):
    files = [(source, file) for source, files in route.runs for file in files]
    for number, (source, file) in enumerate(reversed(files)):
        if number % 2:
            packed = desk.folder / f"{file.name}.gz"
            packed.write_bytes(gzip.compress(file.read_bytes()))
        else:
            with zipfile.ZipFile(packed := desk.folder / f"{number}.zip", "w") as archive:
                archive.write(file, f"export/{file.name}")
        desk.ingest(source, packed)
    assert desk.panel().equals(route.panel)


def test_a_file_that_is_cut_short_is_refused_and_nothing_is_stored(route, desk):
    source, (*others, last) = route.runs[-1]
    content = last.read_bytes()
    cut = desk.folder / last.name
    cut.write_bytes(content[: content.rindex(b",", 0, -30)])
    with pytest.raises(SteelyardError, match=last.name):
        desk.ingest(source, *others, cut)
    assert Workspace(desk.workspace).state.tables == {}
