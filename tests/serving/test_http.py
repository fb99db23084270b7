import csv
import io
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from urllib.parse import quote

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.catalogue import FEATURE_NAMES
from steelyard.serving import Client
from tests.conftest import QUICK_SETTINGS
from tests.serving.building import GONE, MARKUP, MARKUP_NAME, SLASHED, publish

KEY = "sixteen-or-more-characters"


@pytest.fixture(scope="module")
def api(address):
    with httpx2.Client(base_url=address, timeout=60) as client:
        yield client


@pytest.mark.parametrize("asked", ["plain", "pln", SLASHED, "brk/b", MARKUP])
def test_one_company_by_id_or_ticker(api, served, asked):
    client, path = Client(served), f"/v1/companies/{quote(asked, safe='')}"
    for month in ("latest", "2024-06"):
        row, answer = client.features(asked, month).iloc[0], api.get(f"{path}/features?month={month}").json()
        assert answer["features"] == row[FEATURE_NAMES].to_dict()
        assert (answer["company_id"], answer["month"], answer["simulated"]) == (
            row["company_id"],
            row["month"],
            True,
        )
        row, answer = client.scores(asked, month).iloc[0], api.get(f"{path}/score?month={month}").json()
        names = ["company_id", "month", "probability", "expected_excess_return", "rank"]
        assert [answer[name] for name in names] == row[names].tolist()
        assert answer["current"] == (month == "latest")
    assert api.get(f"{path}/explanation").json()["company_id"] == row["company_id"]


@pytest.mark.parametrize("route", ["features", "score"])
def test_each_refusal_says_which_it_is(api, route):
    for asked, query, code, status in [
        (GONE, "", 404, "out_of_universe"),
        ("nobody", "", 404, "unknown"),
        ("TWIN", "", 409, "ambiguous"),
        ("plain", "?month=2001-01", 404, "month_not_held"),
        ("plain", "?month=2024-13", 422, "bad_request"),
    ]:
        answer = api.get(f"/v1/companies/{asked}/{route}{query}")
        assert (answer.status_code, answer.json()["status"]) == (code, status)
        assert query or answer.json()["month"] == "2024-07"


def test_batches_and_rankings(api, served):
    client, asked = Client(served), ["pln", GONE, "nobody", SLASHED]
    features, scores = (
        api.post(f"/v1/{to}", json={"companies": asked}).json() for to in ("features", "scores")
    )
    for answer in (features, scores):
        assert answer["month"] == "2024-07"
        assert [row["status"] for row in answer["companies"]] == ["ok", "out_of_universe", "unknown", "ok"]
    first, *_, last = client.features(asked)[features["feature_names"]].to_numpy().tolist()
    assert [row["values"] for row in features["companies"]] == [first, None, None, last]
    ids = client.ranking()["company_id"].tolist()
    assert [row["rank"] for row in scores["companies"]] == [
        ids.index("plain") + 1,
        None,
        None,
        ids.index(SLASHED) + 1,
    ]
    for query, expected in (("", ids), ("?limit=3&offset=2", ids[2:5]), ("?offset=999", [])):
        answer = api.get(f"/v1/rankings{query}").json()
        assert [row["company_id"] for row in answer["companies"]] == expected and answer["total"] == len(ids)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", 422),
        (b"\xff\xfe\xfd", 400),
        (b"[" * 100_000, 400),
        (b'{"companies": [1, NaN]}', 422),
        (b'{"companies": ["\\ud800"]}', 422),
        (b'{"companies": [], "\\ud800": 1}', 422),
        (b'{"companies": [%s"a"]}' % (b'"a",' * 10_000), 422),
        (b" " * 2**21, 413),
        ((b" " * 2**19 for _ in range(4)), 413),
    ],
    ids=range(9),
)
def test_a_bad_or_oversized_body(api, body, code):
    answer = api.post("/v1/features", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == code and 0 < len(answer.text) < 1000


def test_schemathesis_finds_no_fault(address, tmp_path):
    # Its own list of refusals lacks 413, and takes a 500 for one.
    (tmp_path / "schemathesis.toml").write_text('checks.negative_data_rejection.expected-statuses = ["4xx"]')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json"]
    options = ["--checks", "all", "--max-examples", "10", "--generation-deterministic"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_csv_holds_no_formula(api):
    answer = api.get("/ranking.csv", params={"q": "<script>"})
    (row,) = csv.DictReader(io.StringIO(answer.text))
    assert [row[name] for name in ("company_id", "ticker", "name")] == ["'=1+1", "'@<i>", f"'{MARKUP_NAME}"]
    assert "SIMULATED-ranking-2024-07.csv" in answer.headers["content-disposition"]


def test_only_the_reports_are_served_from_disk(api):
    assert api.get("/reports/validation/index.html").status_code == 200
    for path in (
        "backtest/index.html",
        "validation/%2e%2e/%2e%2e/steelyard.toml",
        "validation/%00",
        "validation/",
    ):
        assert api.get(f"/reports/{path}").status_code == 404


def test_health_readiness_and_metrics(served, http, tmp_path):
    def samples(api):
        families = text_string_to_metric_families(api.get("/metrics").text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    api = http(served)
    for company in ("plain", "rival", "nobody"):
        api.get(f"/v1/companies/{company}/score")
    found = samples(api)
    assert [found["steelyard_request_seconds_count", code, "score"] for code in ("200", "404")] == [2, 1]
    assert found["steelyard_store_up",] == found["steelyard_scores_current",] == 1
    assert api.get("/readyz").json() == {"status": "ok", "month": "2024-07"}

    empty = http(Workspace(tmp_path / "empty"))
    codes = [empty.get(path).status_code for path in ("/healthz", "/readyz", "/v1/rankings", "/")]
    assert codes == [200, 503, 503, 503] and samples(empty)["steelyard_store_up",] == 0
    assert "steelyard materialize" in empty.get("/").text


def test_a_new_release_and_model_come_into_service_with_no_failed_or_mixed_answer(own, http):
    api, done, answers = http(own), Event(), {}
    own.settings_file.write_text(QUICK_SETTINGS + "seed = 1\n")
    model = pipeline.train(workspace=own).id

    def ask():
        for route in ("features", "scores"):
            answer = (
                api.post(f"/v1/{route}", json={"companies": ["plain", "rival"]}).raise_for_status().json()
            )
            key = route, answer["release"], answer.get("model")
            assert answers.setdefault(key, answer["companies"]) == answer["companies"]
        return answer

    def keep_asking():
        while not done.wait(0.02):
            ask()

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            publish(own, "2024-08")
            pipeline.promote(model, own)
            pipeline.score(workspace=own)
        finally:
            done.set()
    assert [asker.result() for asker in askers] == [None, None]
    assert (ask()["month"], ask()["model"], ask()["current"], len(answers)) == ("2024-08", model, True, 4)


def test_with_a_key_everything_but_health_needs_it(served, http):
    api = http(served, KEY)
    for path in ("/", "/v1/rankings", "/ranking.csv", "/metrics", "/docs", "/reports/validation/index.html"):
        for wrong in ("", f"Bearer {KEY}x", "Basic %%%", KEY):
            assert api.get(path, headers={"Authorization": wrong}).status_code == 401
        assert (
            api.get(path, headers={"Authorization": f"Bearer {KEY}", "Host": "a.example"}).status_code == 200
        )
        assert api.get(path, auth=("anyone", KEY)).status_code == 200
    assert api.get("/healthz").status_code == api.get("/readyz").status_code == 200


def test_with_no_key_it_answers_to_loopback_names_alone(address):
    for host, code in (("localhost:1", 200), ("[::1]:1", 200), ("localhost.example", 403)):
        assert httpx2.get(f"{address}/v1/rankings", headers={"Host": host}).status_code == code


@pytest.mark.parametrize(
    ("host", "key"), [("0.0.0.0", ""), ("::", ""), ("", ""), ("a.example", ""), ("0.0.0.0", "short")]
)
def test_another_address_is_refused_without_a_good_key(cli, monkeypatch, host, key):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    monkeypatch.setenv("STEELYARD_API_KEY", key)
    code, _, error = cli("serve", "--host", host)
    assert code == 1 and "STEELYARD_API_KEY" in error


def test_a_port_in_use_is_named(cli, address):
    code, _, error = cli("serve", "--port", address.rpartition(":")[2])
    assert code == 1 and "already in use" in error and "--port" in error
