"""Run the benchmarks and print their results as tables. A missed target is no error; a wrong answer is."""

import argparse
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import HEADER, report

BENCHMARKS = {
    "scale": "stages:scale",
    "stages": "stages:with_defaults",
    "commands": "commands:light_commands",
    "monthly": "monthly:adding_a_month",
    "features": "features:tables_to_features",
    "validation": "validation:validation",
    "readers": "readers:readers",
    "tensors": "training:tensors",
    "training": "training:training",
    "scoring": "online:scoring",
    "publishing": "online:publishing",
    "client": "online:client",
    "http": "http_api:lookups",
    "load": "http_api:load",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the inputs here, for the next run")
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    failed = []
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := (given.inputs or Path(temporary)).resolve()).mkdir(parents=True, exist_ok=True)
        for name in given.names or BENCHMARKS:
            print(f"\n## {name}\n\n{HEADER}", flush=True)
            # A process for each, so that none inherits another's memory or imports.
            process = get_context("spawn").Process(target=report, args=(BENCHMARKS[name], scratch))
            process.start()
            process.join()
            failed += [name] * bool(process.exitcode)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
