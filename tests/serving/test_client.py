import numpy as np
import pandas as pd
import pytest

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.feature_repo.catalogue import FEATURE_NAMES
from steelyard.serving import Client
from tests.conftest import QUICK_SETTINGS
from tests.serving.building import GONE, HEIR, SLASHED, publish


def test_features_come_in_the_order_asked_and_equal_the_offline_rows(served):
    offline = pipeline.export_features(workspace=served).set_index(["month", "company_id"])
    client, ids = Client(served), ["plain", SLASHED, HEIR, "plain"]
    for month, meant in (("latest", "2024-07"), ("2023-07", "2023-07")):
        everyone = client.features(month=month)
        assert everyone["company_id"].tolist() == sorted(offline.loc[meant].index)
        np.testing.assert_array_equal(everyone[FEATURE_NAMES], offline.loc[meant].loc[everyone["company_id"]])
        assert set(everyone["month"]) == {everyone.attrs["month"]} == {meant}
    found = client.features(pd.Series(ids))
    np.testing.assert_array_equal(found[FEATURE_NAMES], offline.loc["2024-07"].loc[ids])
    assert found.attrs == {"month": "2024-07", "release": served.state.release, "simulated": True}


@pytest.mark.parametrize(
    ("asked", "month", "company_id", "status"),
    [
        ("pln", "latest", "plain", "ok"),
        ("plain", "latest", "plain", "ok"),  # an id before a ticker
        ("PLAIN", "latest", "rival", "ok"),
        ("REUSED", "latest", HEIR, "ok"),
        ("REUSED", "2024-06", None, "ambiguous"),
        ("TWIN", "latest", None, "ambiguous"),
        (GONE, "latest", GONE, "out_of_universe"),
        (GONE, "2024-07", GONE, "out_of_universe"),
        (GONE, "2024-06", GONE, "ok"),
        ("nobody", "latest", None, "unknown"),
        ("", "latest", None, "unknown"),
    ],
)
def test_who_is_meant_and_whether_it_is_served(served, asked, month, company_id, status):
    client = Client(served)
    for lookup, columns in ((client.features, FEATURE_NAMES), (client.scores, ["probability", "rank"])):
        row = lookup(asked, month).iloc[0]
        assert (row["asked"], row["company_id"], row["status"]) == (asked, company_id, status)
        assert set(row[columns].notna()) == {status == "ok"} == {row["detail"] is None}


def test_scores_and_the_ranking_are_those_of_score(own):
    scored, client = pipeline.score(workspace=own), Client(own)
    ranking = client.ranking()
    pd.testing.assert_frame_equal(ranking[scored.columns], scored)
    assert ranking.attrs["current"] and ranking.attrs["model"] == own.state.model
    backward = client.scores(scored["company_id"][::-1])
    assert backward["probability"].tolist() == scored["probability"][::-1].tolist()
    june = client.ranking("2024-06")
    assert not june.attrs["current"] and GONE in set(june["company_id"])
    before = ranking["company_id"].map(june.set_index("company_id")["rank"])
    assert ranking["previous_rank"].equals(before.astype("Int64"))


def test_until_a_month_is_scored_the_old_scores_say_so_and_leave_out_the_departed(between):
    client = Client(between)
    ranking, scores = client.ranking(), client.scores([GONE, "plain", "REUSED"])
    assert (ranking.attrs["month"], ranking.attrs["current"]) == ("2024-06", False)
    assert GONE not in set(ranking["company_id"])
    assert scores["status"].tolist() == ["out_of_universe", "ok", "ok"]
    assert set(scores["month"]) == {"2024-06"} and scores["company_id"][2] == HEIR
    with pytest.raises(SteelyardError, match="no scores for 2024-07"):
        client.ranking("2024-07")
    pipeline.score(workspace=between)
    assert client.ranking().attrs["month"] == "2024-07"


def test_a_company_that_joined_after_the_last_ranking_is_not_scored(between):
    prices = between.read_tables()["prices"]
    between.write_tables({"prices": prices.filter(prices["company_id"] != "plain")})
    publish(between, "2024-07")
    pipeline.score(workspace=between)
    between.write_tables({"prices": prices})
    publish(between, "2024-07")
    scores = Client(between).scores(["plain", HEIR])
    assert scores["status"].tolist() == ["not_scored", "ok"] and not scores.attrs["current"]


def test_the_store_keeps_as_many_months_as_the_setting_says(own):
    client = Client(own)
    assert len(client.features(month="2023-07"))
    with pytest.raises(SteelyardError, match=r"no features for 2023-06\. It has 2023-07, "):
        client.features(month="2023-06")
    own.settings_file.write_text(QUICK_SETTINGS + "[online]\nmonths = 1\n")
    publish(own, "2024-07")
    with pytest.raises(SteelyardError, match=r"It has 2024-07\.$"):
        client.features(month="2024-06")


def test_mistakes_are_named(served, tmp_path):
    client = Client(served)
    assert client.features([]).shape == (0, 6 + len(FEATURE_NAMES)) and client.scores([]).empty
    assert client.companies().set_index("company_id").loc[GONE, "last_member_month"] == "2024-06"
    for call, message in [
        (lambda: client.features(320193), "are text"),
        (lambda: client.scores(["plain", None]), "are text"),
        (lambda: client.features("plain", "July"), "YYYY-MM"),
        (lambda: client.features("plain", pd.Period("2024-07")), "YYYY-MM"),
        (lambda: Client(tmp_path / "new").ranking(), "steelyard materialize"),
    ]:
        with pytest.raises(SteelyardError, match=message):
            call()
