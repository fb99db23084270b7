"""The files of a workspace's tables. Long tables have one for each year, so a new month rewrites little."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from .files import fingerprint, parquet_bytes, whole_files, write_bytes
from .tables import LAYOUTS, Layout, Tables

RESTORE = "Restore it from a backup, or run `steelyard ingest` on your files in a new workspace."


@dataclass(frozen=True)
class TableFiles:
    folder: Path
    marks: dict[str, str]  # a part, such as "index" or "prices-2024" -> fingerprint of its file

    @property
    def names(self) -> list[str]:
        return sorted(set(map(_table_of, self.marks)))

    def before(self, year: int) -> dict[str, str]:
        """The marks of the parts that hold an earlier year."""
        return {part: mark for part, mark in self.marks.items() if "-" in part and int(part[-4:]) < year}

    def paths(self, name: str, first_year: int = 0) -> list[Path]:
        """A table's files, once they are known to be as they were written."""
        parts = sorted(self.marks.keys() - self.before(first_year).keys())
        own = {
            self._path(part, self.marks[part]): self.marks[part] for part in parts if _table_of(part) == name
        }
        return whole_files(own, RESTORE)

    def scan(self, layout: Layout, first_year: int = 0) -> pl.LazyFrame:
        """A table's rows, a year after another."""
        parts = [pl.scan_parquet(path, glob=False) for path in self.paths(layout.name, first_year)]
        return pl.concat(parts or [layout.empty().lazy()], how="diagonal")

    def height(self, layout: Layout) -> int:
        return self.scan(layout).select(pl.len()).collect().item()

    def read(self, layout: Layout, first_year: int = 0, company_id: str | None = None) -> pl.DataFrame:
        """A table in the order of its key."""
        rows = self.scan(layout, first_year)
        if company_id is not None and "company_id" in layout.columns:
            rows = rows.filter(company_id=company_id)
        table = rows.collect()
        if not layout.dates:
            return table
        is_by_date = layout.dates == layout.key[1:]  # the years are in order already, which saves time
        return table.sort("company_id" if is_by_date else layout.key, maintain_order=True)

    def with_tables(self, tables: Tables, first_year: int) -> "TableFiles":
        """Write the files that change. Those in use stay until `prune`."""
        kept = {part: mark for part, mark in self.marks.items() if _table_of(part) not in tables}
        marks = kept | self.before(first_year)
        for part, rows in _parts(tables):
            content = parquet_bytes(rows.rechunk())
            marks[part] = fingerprint(content)
            if marks[part] != self.marks.get(part):
                write_bytes(self._path(part, marks[part]), content)
        return TableFiles(self.folder, dict(sorted(marks.items())))

    def prune(self) -> None:
        found = {path for name in self.names for path in self.folder.glob(f"*{name}*-{'?' * 16}.parquet*")}
        for replaced in found - set(map(self._path, self.marks, self.marks.values())):
            replaced.unlink()

    def _path(self, part: str, mark: str) -> Path:
        return self.folder / f"{part}-{mark}.parquet"


def _table_of(part: str) -> str:
    return part.partition("-")[0]


def _parts(tables: Tables) -> Iterator[tuple[str, pl.DataFrame]]:
    for name, table in tables.items():
        if name in LAYOUTS and LAYOUTS[name].dates:
            yield from ((f"{name}-{year}", rows) for (year,), rows in table.group_by(LAYOUTS[name].year))
        else:
            yield name, table
