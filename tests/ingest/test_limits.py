import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.ingest import limits

HEADER = b"company_id,date,close\n"


def refused(path, message="is too large"):
    with pytest.raises(SteelyardError, match=f"{path.name} {message}"):
        pipeline.ingest(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "prices.csv").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    refused(tmp_path / "prices.csv")


def test_files_that_unpack_to_far_more_than_a_table_would(tmp_path):
    padding = b"\n" * (limits.ANY_EXPANSION_BYTES + 1)
    (tmp_path / "prices.csv.gz").write_bytes(gzip.compress(HEADER + padding, 6))
    with zipfile.ZipFile(tmp_path / "prices.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", padding)
    refused(tmp_path / "prices.csv.gz")
    refused(tmp_path / "prices.xlsx")


def test_a_stray_cell_in_the_far_corner_of_a_worksheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "prices.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["company_id", "date", "close"])
        sheet.write("ZZ1048576", "x")
    refused(tmp_path / "prices.xlsx", "is too large: a worksheet reaches cell ZZ1048576")


def test_too_many_columns(tmp_path):
    (tmp_path / "prices.csv").write_bytes(b"x," * limits.MAX_COLUMNS + HEADER)
    refused(tmp_path / "prices.csv")


def test_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    frame = pl.DataFrame({"company_id": list("ABC"), "date": "2020-01-31", "close": 1.0})
    frame.write_parquet(tmp_path / "prices.parquet")
    frame.write_csv(tmp_path / "prices.csv")
    refused(tmp_path / "prices.parquet")
    refused(tmp_path / "prices.csv")
