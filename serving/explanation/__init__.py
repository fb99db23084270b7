"""Why a company has its score: the features that drove it, and the reported numbers behind them."""

from .assembly import explain
from .parts import Driver, Explanation, Input, Reported, Score, Trail

__all__ = ["Driver", "Explanation", "Input", "Reported", "Score", "Trail", "explain"]
