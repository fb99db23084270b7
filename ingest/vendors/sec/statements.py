"""XBRL facts to statement rows: one for each period, span and filing date."""

import numpy as np
import polars as pl

from ....core.errors import SteelyardError
from ....core.tables import BALANCES, FLOWS, ITEMS
from .documents import Document, Fact
from .tags import COVER_SHARES, DIVIDENDS_PAID, ITEM_TAGS, PUBLIC_FLOAT, SHARE_COUNTS, TAGS

PERIODIC = frozenset(
    form + amended
    for form in ("10-K", "10-Q", "10-KT", "10-QT", "10-K405", "10-KSB", "10-QSB", "20-F", "40-F")
    for amended in ("", "/A")
)
# Days from start to end. A quarter has 12 to 17 weeks; other spans, such as a transition's, are left out.
_SPANS = {3: (80, 118), 6: (164, 202), 9: (248, 286), 12: (355, 375)}
_INSTANT = 0

_FILING = ("cik", "filed")
_PERIOD = ("cik", "period_end", "period_months")
_ROW = ("cik", "filed", "period_end", "period_months")
_END, _MONTHS, _VALUE = pl.col("period_end"), pl.col("period_months"), pl.col("value")


class FactBatch:
    """The facts of some companies, gathered so that they are worked on together."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self._runs: list[tuple[int, int, int]] = []  # cik, tag, number of facts

    def add(self, cik: int, document: Document) -> None:
        for tag, facts in document.tagged_facts():
            self.facts += facts
            self._runs.append((cik, tag, len(facts)))

    def periodic_facts(self) -> pl.DataFrame:
        ciks, tags, lengths = np.array(self._runs, np.int64).reshape(-1, 3).T
        facts = [fact for fact in self.facts if fact.form in PERIODIC]
        periodic = np.array([fact.form in PERIODIC for fact in self.facts], bool)
        text = pl.DataFrame(
            [
                pl.Series("cik", ciks.repeat(lengths)[periodic]),
                pl.Series("tag", tags.repeat(lengths)[periodic]),
                pl.Series("value", [fact.val for fact in facts], pl.Float64),
                pl.Series("start", [fact.start for fact in facts], pl.String),
                pl.Series("period_end", [fact.end for fact in facts], pl.String),
                pl.Series("filed", [fact.filed for fact in facts], pl.String),
                pl.Series("accession", [fact.accn for fact in facts], pl.String),
                pl.Series("form", [fact.form for fact in facts], pl.String),
            ]
        )
        rows = text.with_columns(pl.col("start", "period_end", "filed").str.to_date("%Y-%m-%d", strict=False))
        if (undated := text.filter(rows["filed"].is_null())).height:
            raise SteelyardError(
                f"The facts of CIK {undated['cik'][0]} have the filing date {undated['filed'][0]!r}, "
                "which is not YYYY-MM-DD. Download them again."
            )
        days = (_END - pl.col("start")).dt.total_days()
        spans = (pl.when(days.is_between(*limits)).then(months) for months, limits in _SPANS.items())
        months = pl.coalesce(pl.when(pl.lit(text["start"]).is_null()).then(_INSTANT), *spans)
        return rows.with_columns(period_months=months).filter(
            _MONTHS.is_not_null(), _VALUE.is_not_null(), pl.col("filed") >= _END, _END.dt.year() >= 1900
        )


def statements(facts: pl.DataFrame) -> pl.DataFrame:
    """The plain columns, and the evidence by which back-adjusted prices are undone."""
    facts = facts.sort("accession", maintain_order=True)  # of two filings in a day, the later one wins
    rows = _items(_by_tag(facts))
    is_own = _END.max().over(_FILING) == _END  # the other periods in a filing are comparatives
    own = rows.filter(is_own).sort(_ROW).unique(_FILING, keep="last").select(*_ROW, "dividends_paid")
    cover = _cover_counts(facts)
    filings = (
        own.join(cover, on=_FILING, how="full", coalesce=True)
        .with_columns(_END.fill_null(pl.col("counted_on")), _MONTHS.fill_null(3))
        .join(_other_counts(facts), on=(*_FILING, "period_end"), how="left")
        .join(_restatements(facts), on=_FILING, how="left")
        .select(
            *_ROW, "dividends_paid", "shares_restated_by", shares_outstanding=pl.coalesce("cover", "other")
        )
    )
    floats = _tagged(facts, PUBLIC_FLOAT).unique(_FILING, keep="last")
    floats = floats.select(*_FILING, public_float="value", public_float_date="period_end")
    return (
        rows.drop("dividends_paid")
        .join(filings.join(floats, on=_FILING, how="left"), on=_ROW, how="full", coalesce=True)
        .with_columns(company_id=pl.col("cik").cast(pl.String).str.zfill(10))
        .drop("cik")
    )


def _by_tag(facts: pl.DataFrame) -> pl.DataFrame:
    """A column for each tag. Balances share the row of the longest span that ends on their day."""
    longest = _MONTHS.max().over(*_FILING, "period_end").clip(3)
    facts = facts.with_columns(period_months=pl.when(_MONTHS == _INSTANT).then(longest).otherwise(_MONTHS))
    rows = facts.select(_ROW).unique().sort(_ROW)
    positions = facts.join(rows.with_row_index(), on=_ROW, how="left", maintain_order="left")["index"]
    values = np.full((len(TAGS), rows.height), np.nan)
    values[facts["tag"].to_numpy(), positions.to_numpy()] = facts["value"].to_numpy()
    return rows.hstack([pl.Series(tag, row, nan_to_null=True) for tag, row in zip(TAGS, values, strict=True)])


def _items(tagged: pl.DataFrame) -> pl.DataFrame:
    """Each item from the best tag that the filing has for the period."""
    ranks = {
        f"{item}_rank": pl.coalesce(
            pl.when(rule.is_not_null()).then(pl.lit(rank, pl.Int8)) for rank, rule in enumerate(rules)
        )
        for item, rules in ITEM_TAGS.items()
    }
    values = {item: pl.coalesce(rules) for item, rules in ITEM_TAGS.items()}
    rows = tagged.select(*_ROW, dividends_paid=DIVIDENDS_PAID, **values, **ranks)

    # A balance on a day without a balance sheet comes from a note, and may be only a part.
    has_assets = pl.col("total_assets").is_not_null()
    on_sheet = has_assets | ~has_assets.any().over(_FILING)
    rows = rows.with_columns(pl.when(on_sheet).then(pl.col(BALANCES)))

    # Nor is a lesser tag a restatement, in a filing that still uses the better one for other periods.
    best = pl.col(f"{item}_rank" for item in FLOWS)
    lesser = (best > best.min().over(_FILING)) & (best > best.cum_min().over(_PERIOD))
    verdicts = rows.select(lesser.fill_null(False))
    rows = rows.with_columns(pl.when(~verdicts[f"{item}_rank"]).then(item) for item in FLOWS)
    return rows.select(*_ROW, *ITEMS, "dividends_paid").filter(pl.coalesce(ITEMS).is_not_null())


def _tagged(facts: pl.DataFrame, *tags: str) -> pl.DataFrame:
    return facts.filter(pl.col("tag").is_in([TAGS.index(tag) for tag in tags]), _VALUE > 0)


def _cover_counts(facts: pl.DataFrame) -> pl.DataFrame:
    """A cover page gives a count for each share class, and now and then their total beside them."""
    accession = pl.col("accession")
    counts = _tagged(facts, COVER_SHARES).filter(accession == accession.max().over(_FILING))
    counts = counts.filter(_END.max().over(_FILING) == _END).unique([*_FILING, "value"])
    has_total = (pl.len() > 2) & (_VALUE.sum() == 2 * _VALUE.max())
    return counts.group_by(_FILING).agg(
        counted_on=_END.max(), cover=pl.when(has_total).then(_VALUE.max()).otherwise(_VALUE.sum())
    )


def _other_counts(facts: pl.DataFrame) -> pl.DataFrame:
    preference = pl.col("tag").replace_strict(
        {TAGS.index(tag): rank for rank, tag in enumerate(SHARE_COUNTS)}
    )
    counts = _tagged(facts, *SHARE_COUNTS).sort(preference, _MONTHS, descending=True, maintain_order=True)
    key = (*_FILING, "period_end")
    return counts.unique(key, keep="last").select(*key, other="value")


def _restatements(facts: pl.DataFrame) -> pl.DataFrame:
    """How many times a filing multiplies a share count that an earlier one gave: a split's signature."""
    fact = (*_PERIOD, "tag")
    counts = _tagged(facts, *SHARE_COUNTS).unique([*fact, "filed"], keep="last").sort("filed")
    repeats = counts.with_columns(
        ratio=_VALUE / _VALUE.shift().over(fact), earlier=pl.col("filed").shift().over(fact)
    ).drop_nulls("ratio")
    nearest = repeats.filter(pl.col("earlier") == pl.col("earlier").max().over(_FILING))
    return nearest.group_by(_FILING).agg(shares_restated_by=pl.col("ratio").quantile(0.5, "lower"))
