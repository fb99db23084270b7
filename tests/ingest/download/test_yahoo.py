"""`download yahoo` against a stand-in for `yfinance.Ticker`, with the real library's signature and errors."""

import inspect
from datetime import date

import pandas as pd
import pytest
import yfinance
from yfinance.exceptions import YFRateLimitError, YFTzMissingError
from yfinance.scrapers.history import PriceHistory

from steelyard.ingest.download import yahoo

from ..vendors import acme
from ..vendors.helpers import Desk


def history_frame(table):
    frame = table.to_pandas().set_index("Date").tz_localize("America/New_York")
    frame[["Open", "High", "Low"]] = 1.0
    return frame[["Open", "High", "Low", "Close", "Adj Close", "Volume", "Dividends", "Stock Splits"]]


class Yahoo:
    def __init__(self):
        self.frames = dict.fromkeys(("ACME", "^GSPC"), history_frame(acme.yahoo_table("actions")))
        self.faults, self.calls = {}, []

    def __call__(self, ticker):
        self.ticker = ticker
        return self

    def history(self, **options):
        inspect.signature(PriceHistory.history).bind(None, **options)
        self.calls.append(self.ticker)
        error = self.faults[self.ticker].pop() if self.faults.get(self.ticker) else None
        if error or self.ticker not in self.frames:
            if yfinance.config.debug.hide_exceptions:
                return yfinance.utils.empty_df()
            raise error or YFTzMissingError(self.ticker)
        frame = self.frames[self.ticker]
        frame = frame if options.get("period") == "max" else frame.tail(21)
        return frame.drop(columns="Adj Close") if options.get("auto_adjust", True) else frame


@pytest.fixture(autouse=True)
def service(monkeypatch):
    monkeypatch.setattr(yfinance, "Ticker", stand_in := Yahoo())
    monkeypatch.setattr(yahoo, "RATE_LIMIT_WAIT_SECONDS", 0)
    return stand_in


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = Desk(tmp_path)
    monkeypatch.setenv("STEELYARD_WORKSPACE", str(desk.workspace))
    return desk


def files(desk):
    return sorted(file.name for file in (desk.workspace / "downloads/yahoo").glob("*"))


def test_the_workspaces_companies_are_fetched_and_can_be_ingested(cli, desk, service):
    assert "no listed company" in cli("download", "yahoo")[2]
    desk.ingest("sec", *acme.sec(desk))
    service.faults["ACME"] = [YFRateLimitError(), ConnectionError()]
    out = cli("download", "yahoo")[1]
    assert cli(*out.partition("Next: steelyard ")[2].split())[0] == 0
    assert desk.by_month("market_cap", acme.CIK) == pytest.approx(acme.MARKET_CAPS)
    assert desk.table("index")["date"].max() == acme.LAST
    assert yfinance.config.debug.hide_exceptions


def test_a_ticker_that_fails_holds_up_no_other_and_the_next_run_resumes(cli, desk, service):
    service.faults["BAD"] = [ConnectionError("reset")] * 5
    code, _, err = cli("download", "yahoo", "--tickers", "BAD,ACME")
    assert (code, "prices of BAD in 5 attempts" in err) == (1, True)
    assert files(desk) == ["prices_ACME.csv", "prices_GSPC.csv"]
    service.calls.clear()
    code, _, err = cli("download", "yahoo", "--tickers", "BAD,ACME")
    assert (code, service.calls, "No data for 1 of the tickers: BAD" in err) == (0, ["BAD"], True)


def test_an_outage_is_not_taken_for_unknown_tickers(cli, desk, service):
    service.frames.clear()
    code, _, err = cli("download", "yahoo", "--tickers", "ACME")
    assert (code, "does not answer" in err, files(desk), set(service.calls)) == (1, True, [], {"^GSPC"})


def test_todays_price_is_no_close_but_its_split_counts(cli, desk, service):
    frame = history_frame(acme.yahoo_table("actions", through=acme.SPLIT))
    today = pd.Timestamp.now("America/New_York").normalize()
    service.frames["ACME"] = frame.rename(index={frame.index[-1]: today})
    cli("download", "yahoo", "--tickers", "ACME")
    desk.ingest("yahoo", desk.workspace / "downloads/yahoo")
    last = desk.table("prices").select("date", "close").row(-1)
    assert last == acme.DAYS.filter(date=date(2020, 8, 14)).select("date", "close").row(0)
