"""Workspaces for the tests of serving."""

from datetime import date
from unittest import mock

import polars as pl

from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.serving.live import go_live
from tests.conftest import QUICK_SETTINGS

GONE, HEIR, SLASHED, MARKUP = "gone", "heir", "a/b/score?x=%41#\n株", "=1+1"
MARKUP_NAME = '=HYPERLINK("x")<script>document.title="run"</script><b id="injected">'
# Id: ticker and name. All are members in 2024-06, and all but GONE in 2024-07.
CAST = {
    GONE: ("REUSED", "Gone Inc"),
    HEIR: ("REUSED", "Heir Inc"),
    "twin 1": ("TWIN", "First Twin"),
    "twin 2": ("TWIN", "Second Twin"),
    SLASHED: ("BRK/B", "Robert'); DROP TABLE rows;--"),
    MARKUP: ("@<i>", MARKUP_NAME),
    "plain": ("PLN", "Plain Corp"),
    "rival": ("plain", "Its ticker is another's id"),
}


def on_redis(workspace, url):
    """The workspace with its release and model in service on Redis."""
    workspace.settings_file.write_text(f'{QUICK_SETTINGS}[online]\nurl = "{url}"\n')
    workspace = Workspace(workspace)
    go_live(workspace, open_release(workspace), workspace.state.model)
    workspace.online_store.unlink(missing_ok=True)
    return workspace


def publish(workspace, month):
    """`materialize` without its gate, which takes most of the time and is not what these tests are about."""
    with mock.patch("steelyard.validation.gate.run_gate"):
        pipeline.materialize(month, workspace)


def members(workspace):
    companies = open_release(workspace).scan("companies").collect()
    return companies.filter("in_universe")["company_id"].to_list()


def delist(workspace, company):
    """Its prices end with 2024-06."""
    prices = workspace.read_tables()["prices"]
    kept = (pl.col("company_id") != company) | (pl.col("date") < date(2024, 7, 1))
    workspace.write_tables({"prices": prices.filter(kept)})
