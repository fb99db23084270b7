"""The page in headless Chromium, against `steelyard serve`."""

import json
import shutil

import httpx2
import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from steelyard.core.tables import SIMULATED_NOTICE
from steelyard.serving import Client
from steelyard.serving.web import pages
from tests.serving.building import GONE, MARKUP_NAME


@pytest.fixture(scope="module")
def _browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with Chrome(options, ChromeService(shutil.which("chromedriver"))) as browser:
        browser.implicitly_wait(20)
        yield browser


@pytest.fixture
def browser(_browser, address):
    """On the ranking. Whatever a test does, no page may ask another host for anything or log an error."""
    _browser.get_log("performance")
    _browser.get(address)
    yield _browser
    events = (json.loads(entry["message"])["message"] for entry in _browser.get_log("performance"))
    asked = [
        one["params"]["request"]["url"] for one in events if one["method"] == "Network.requestWillBeSent"
    ]
    assert asked and [url for url in asked if not url.startswith((address, "data:"))] == []
    assert [entry for entry in _browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def column(browser, table, number):
    cells = f"#{table} tbody tr > :nth-child({number})"
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(c => c.innerText)", cells
    )


def follow(browser, by, what):
    before = browser.current_url
    browser.find_element(by, what).click()
    loaded = "return document.readyState == 'complete' && location.href != arguments[0]"
    WebDriverWait(browser, 20, 0.02).until(lambda _: browser.execute_script(loaded, before))


def search(browser, text):
    browser.find_element(By.NAME, "q").send_keys(text)
    follow(browser, By.TAG_NAME, "button")


def text(browser):
    return browser.find_element(By.TAG_NAME, "body").text


def test_sorting_filtering_and_the_download(browser, served):
    ranking = Client(served).ranking()
    assert "Ranking for 2024-07" in text(browser) and SIMULATED_NOTICE in text(browser)
    assert column(browser, "ranking", 3) == ranking["ticker"].tolist()
    by_name = sorted(ranking["name"], key=str.lower)
    for expected in (by_name, by_name[::-1]):
        follow(browser, By.PARTIAL_LINK_TEXT, "Name")
        assert column(browser, "ranking", 4) == expected

    sector = ranking["sector"].mode()[0]
    Select(browser.find_element(By.NAME, "sector")).select_by_value(sector)
    follow(browser, By.TAG_NAME, "button")
    names = set(ranking[ranking["sector"] == sector]["name"])
    assert column(browser, "ranking", 4) == [name for name in by_name[::-1] if name in names] != by_name[::-1]
    download = httpx2.get(browser.find_element(By.LINK_TEXT, "Download CSV").get_attribute("href"))
    assert download.text.count(f",{sector},2024-07,") == download.text.count(",2024-07,") == len(names)


def test_entries_exits_and_movers(browser, served):
    june, july = (
        Client(served).ranking(month).set_index("company_id")["rank"] for month in ("2024-06", "2024-07")
    )
    was_top, is_top = june.index[:20], july.index[:20]
    assert column(browser, "entries", 3) == [str(rank) for rank in july[is_top[~is_top.isin(was_top)]]] != []
    assert column(browser, "exits", 2) == [str(rank) for rank in june[was_top[~was_top.isin(is_top)]]]
    was, now = (int(column(browser, "movers", number)[0]) for number in (2, 3))
    assert abs(was - now) == (june - july).abs().max()


def test_from_a_search_to_the_trail(browser, served):
    search(browser, "drop table")
    assert column(browser, "ranking", 3) == ["BRK/B"]
    follow(browser, By.LINK_TEXT, "BRK/B")
    found = Client(served).explain("BRK/B")
    assert column(browser, "history", 3) == [f"{score.probability:.4f}" for score in found.history[::-1]]
    assert len(browser.find_elements(By.CSS_SELECTOR, "svg circle")) == len(found.history) == 2
    assert column(browser, "drivers", 4)[0] == f"{found.drivers[0].effect:+.4f}"
    position, driver = next(
        one for one in enumerate(found.drivers) if one[0] > 2 and one[1].trail.inputs[0].reported
    )
    details = browser.find_elements(By.CSS_SELECTOR, "#drivers details")[position]
    assert details.text == driver.feature
    details.find_element(By.TAG_NAME, "summary").click()
    assert driver.trail.inputs[0].reported[0].origin() in details.text


def test_markup_in_a_name_or_a_search_stays_text(browser):
    search(browser, '"run"</script><b id="injected">')
    assert column(browser, "ranking", 4) == [MARKUP_NAME]
    count = "return document.querySelectorAll('script, i, #injected').length"
    assert browser.execute_script(count) == 0
    follow(browser, By.LINK_TEXT, "@<i>")
    assert browser.find_element(By.TAG_NAME, "h1").text == MARKUP_NAME and browser.execute_script(count) == 0


def test_a_departed_company_can_be_found_and_says_why(browser):
    search(browser, GONE)
    assert column(browser, "ranking", 1) == []
    follow(browser, By.LINK_TEXT, "REUSED")
    assert "No score" in text(browser) and column(browser, "history", 1) == ["2024-06"]


def test_the_report_and_the_api_reference_work_offline(browser):
    follow(browser, By.LINK_TEXT, "Validation report")
    assert "Validation" in browser.title
    browser.back()
    follow(browser, By.LINK_TEXT, "API")
    assert browser.find_element(By.CSS_SELECTOR, '[data-path="/v1/rankings"]').is_displayed()


def test_pages_old_scores_and_the_backtest_link(between, http, monkeypatch):
    monkeypatch.setattr(pages, "ROWS", 5)
    api, ranking = http(between), Client(between).ranking()
    page = api.get("/?page=2").text
    shown = [
        name for name in ranking["ticker"].str.replace("<i>", "&lt;i&gt;") if f">{name}</a></td>" in page
    ]
    assert set(ranking["ticker"][5:10].str.replace("<i>", "&lt;i&gt;")) == set(shown)
    assert 'href="?page=3"' in page and "not current" in page and "reports/backtest" not in page
    (between.reports / "backtest").mkdir()
    (between.reports / "backtest" / "index.html").write_text("The report")
    assert 'href="reports/backtest/index.html"' in api.get("/").text
    assert api.get("/reports/backtest/index.html").text == "The report"
    for path, code in (("/?sort=x", 422), ("/company", 422), ("/company?id=x", 404), ("/?page=99", 200)):
        answer = api.get(path)
        assert (answer.status_code, answer.headers["content-type"][:9]) == (code, "text/html")
