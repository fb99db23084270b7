"""The steps that users run, as plain functions. Each imports its heavy libraries only when called."""

from ..core.errors import SteelyardError
from .auditing import audit
from .backtesting import backtest
from .demonstration import demo
from .downloading import download_sec, download_yahoo
from .explaining import explain
from .exporting import export_features, export_panel
from .intake import ingest
from .modelling import compare, models, promote, roll_back, train
from .monthly_run import monthly
from .overview import status
from .publishing import materialize, validate
from .scoring import score
from .serving import serve
from .simulating import simulate

__all__ = [
    "SteelyardError",
    "audit",
    "backtest",
    "compare",
    "demo",
    "download_sec",
    "download_yahoo",
    "explain",
    "export_features",
    "export_panel",
    "ingest",
    "materialize",
    "models",
    "monthly",
    "promote",
    "roll_back",
    "score",
    "serve",
    "simulate",
    "status",
    "train",
    "validate",
]
