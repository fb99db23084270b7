"""The whole job on a small simulated market."""

from typing import TYPE_CHECKING

from ..core.tables import empty_tables
from ..core.workspace import Workspace, WorkspaceLike
from .demo_folder import DEMO_FOLDER, MARKET_FOLDER
from .modelling import train
from .monthly_run import monthly
from .publishing import materialize
from .scoring import score
from .simulating import simulate

if TYPE_CHECKING:
    import pandas as pd

COMPANIES, MONTHS, TRIALS = 600, 216, 8
_FIRST_RANKING = "2024-06"  # the market runs six months longer, which gives the scores a history


def demo(workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """From a simulation to a monthly run. The ranking's `attrs` name the `workspace`.

    If the workspace holds data of your own, the demo runs in its `demo` folder.
    """
    from ..ingest.merge import merge_tables
    from ..ingest.read import read_tables, sheets_in

    workspace = Workspace(workspace)
    while workspace.state.tables and not workspace.state.demo:
        workspace = Workspace(workspace.root / DEMO_FOLDER)
    with workspace.locked("demo"):
        workspace.update_state(demo=True)
        simulate(market := workspace.root / MARKET_FOLDER, COMPANIES, MONTHS)
        workspace.write_tables(merge_tables(empty_tables(), read_tables(sheets_in([market])), None))
        if workspace.state.model is None:
            materialize(_FIRST_RANKING, workspace)
            train(TRIALS, workspace)
            score(workspace=workspace)
        ranking = monthly(workspace=workspace).ranking
    ranking.attrs["workspace"] = str(workspace.root)
    return ranking
