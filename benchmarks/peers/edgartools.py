"""edgartools parses a folder of companyfacts files. Its answer is every filed total of assets."""

import json
import os
import sys
from pathlib import Path

from benchmarks.harness import timed


def main(folder: Path) -> None:
    os.environ["EDGAR_LOCAL_DATA_DIR"] = str(folder.with_name("edgar"))  # read on import
    import orjson
    from edgar.entity.parser import EntityFactsParser

    def companies() -> map:
        documents = (orjson.loads(file.read_bytes()) for file in sorted(folder.iterdir()))
        return map(EntityFactsParser.parse_company_facts, documents)

    seconds = timed(lambda: sum(1 for _ in companies())).values
    assets = [
        (f"{company.cik:010d}", str(fact.period_end), str(fact.filing_date), fact.numeric_value)
        for company in companies()
        for fact in company
        if fact.concept in ("us-gaap:Assets", "ifrs-full:Assets")
        and fact.form_type[:4] in ("10-K", "10-Q", "20-F")
    ]
    print(json.dumps([seconds, assets]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
