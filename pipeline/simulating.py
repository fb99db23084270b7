"""Writing a simulated market to files."""

import json
from pathlib import Path

from ..core.errors import SteelyardError
from ..core.files import write_table, write_text
from ..core.progress import step
from ..core.tables import SIMULATED_NOTICE

_RECORD = "simulation.json"


def simulate(
    folder: str | Path, companies: int = 500, months: int = 240, seed: int = 0, signal: bool = True
) -> dict[str, object]:
    """Write plain tables, `answers/best_scores.parquet` and `simulation.json`. Returns the last."""
    from ..ingest.simulation import simulate_market

    folder = Path(folder).expanduser()
    if folder.exists() and any(folder.iterdir()) and not (folder / _RECORD).exists():
        raise SteelyardError(f"{folder} holds other files. Name a new or empty folder.")
    with step("Simulating a market"):
        market = simulate_market(companies, months, seed, signal)
        record = {
            "notice": SIMULATED_NOTICE,
            "companies": companies,
            "months": months,
            "seed": seed,
            "signal": signal,
            "best_rank_ic": market.best_rank_ic,
        }
        write_text(folder / _RECORD, json.dumps(record, indent=2) + "\n")
        for name, table in market.tables.items():
            write_table(folder / f"{name}.csv", table)
        write_table(folder / "answers" / "best_scores.parquet", market.best_scores)
    return record
