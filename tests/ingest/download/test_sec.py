"""`download sec` against a server on this machine that answers as EDGAR does."""

import io
import json
import os
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from steelyard.core.workspace import Workspace
from steelyard.ingest.download import sec

from ..vendors import acme
from ..vendors.helpers import submissions

CONTACT = "Example Fund research@example.com"
FACTS, BULK = (
    f"/api/xbrl/companyfacts/CIK{acme.CIK}.json",
    "/Archives/edgar/daily-index/xbrl/companyfacts.zip",
)
LISTED = [(42, "ACME"), (42, "ACME-B"), (43, "FUND")]


def zipped(document):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("padding.txt", "x" * 300_000)
        archive.writestr(f"CIK{acme.CIK}.json", json.dumps(document))
    return buffer.getvalue()


class Edgar(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers, time.monotonic()))
        fault = server.faults[self.path].pop(0) if server.faults.get(self.path) else None
        body, status = server.files.get(self.path), 200
        if body is None or isinstance(fault, int):
            body, status = b"no", fault or 404
        elif fault == "page":
            body = b"<html>Sorry</html>"
        elif self.headers["If-Range"] == server.version:
            body, status = body[int(self.headers["Range"][6:-1]) :], 206
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", server.version)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def edgar(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Edgar)
    server.requests, server.faults, server.version = [], {}, '"monday"'
    listed = {number: {"cik_str": cik, "ticker": ticker} for number, (cik, ticker) in enumerate(LISTED)}
    facts = acme.sec_facts()
    server.files = {
        "/files/company_tickers.json": json.dumps(listed).encode(),
        FACTS: json.dumps(facts).encode(),
        f"/submissions/CIK{acme.CIK}.json": json.dumps(submissions()).encode(),
        BULK: zipped(facts),
        "/Archives/edgar/daily-index/bulkdata/submissions.zip": zipped(submissions()),
    }
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv(sec.MIRROR, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("STEELYARD_SEC_CONTACT", CONTACT)
    monkeypatch.setattr(sec, "REQUESTS_A_SECOND", 1000)
    yield server
    server.shutdown()
    server.server_close()


def folder():
    return Workspace().root / "downloads" / "sec"


def visible():
    return sorted(str(file.relative_to(folder())) for file in folder().rglob("[!.]*.*"))


@pytest.mark.parametrize("choice", [("--tickers", "acme.b, FUND,NOPE"), ("--largest", 1), ()])
def test_what_is_downloaded_can_be_ingested(cli, edgar, choice):
    code, out, _ = cli("download", "sec", *choice)
    assert (code, "Fetched 2 files" in out) == (0, True)
    assert {headers["User-Agent"] for _, headers, _ in edgar.requests} == {CONTACT}
    assert cli(*out.partition("Next: steelyard ")[2].split())[0] == 0
    assert Workspace().read_tables()["companies"].select("company_id", "ticker").rows() == [
        (acme.CIK, "ACME")
    ]


def test_tickers_without_data_are_named(cli, tmp_path):
    (tmp_path / "list.txt").write_text("Ticker\r\nACME\r\nFUND\r\nNOPE\r\n", "utf-8-sig")
    assert "NOPE, FUND" in cli("download", "sec", "--tickers", tmp_path / "list.txt")[2]
    assert cli("download", "sec", "--tickers", "NOPE")[0] == 1
    assert "is not a ticker" in cli("download", "sec", "--tickers", "A&B")[2]


@pytest.mark.parametrize("contact", ["", "Example Fund", "a@b.org\nHost: other"])
def test_nothing_is_requested_without_a_contact(cli, edgar, contact):
    code, _, err = cli("download", "sec", "--contact", contact)
    assert (code, "requires a contact" in err, edgar.requests) == (1, True, [])


def test_the_contact_is_asked_for_on_a_terminal(cli, edgar, monkeypatch):
    monkeypatch.delenv("STEELYARD_SEC_CONTACT")
    monkeypatch.setattr("sys.stdin", typed := io.StringIO("Asked asked@example.com\n"))
    typed.isatty = lambda: True
    assert cli("download", "sec", "--largest", 1)[0] == 0
    assert edgar.requests[0][1]["User-Agent"] == "Asked asked@example.com"


def test_requests_are_spaced(cli, edgar, monkeypatch):
    monkeypatch.setattr(sec, "REQUESTS_A_SECOND", 10)
    started = time.monotonic()
    cli("download", "sec", "--largest", 1)
    assert [moment - started >= number / 10 for number, (_, _, moment) in enumerate(edgar.requests)] == [
        True
    ] * 3


def test_passing_faults_are_retried(cli, edgar):
    edgar.faults[FACTS] = [429, 503, "cut", "page"]
    assert cli("download", "sec", "--largest", 1)[0] == 0
    assert (folder() / "companyfacts" / f"CIK{acme.CIK}.json").read_bytes() == edgar.files[FACTS]


@pytest.mark.parametrize(
    ("faults", "message"), [(["cut"] * 5, "in 5 attempts"), ([403], "refused the request")]
)
def test_a_failure_leaves_no_half_file_and_the_next_run_resumes(cli, edgar, faults, message):
    edgar.faults[f"/submissions/CIK{acme.CIK}.json"] = list(faults)
    code, _, err = cli("download", "sec", "--largest", 1)
    assert (code, message in err, visible()) == (1, True, [f"companyfacts/CIK{acme.CIK}.json"])
    assert "Fetched 1 files; 1 were fresh" in cli("download", "sec", "--largest", 1)[1]

    os.utime(folder() / visible()[0], (0, 0))
    edgar.requests.clear()
    cli("download", "sec", "--largest", 1)
    assert [path for path, _, _ in edgar.requests] == [FACTS]


@pytest.mark.parametrize("version", ['"monday"', '"tuesday"'])
def test_a_bulk_file_resumes_unless_it_has_been_rebuilt(cli, edgar, version):
    edgar.faults[BULK] = ["cut", 403]
    assert (cli("download", "sec")[0], visible()) == (1, [])
    if version != edgar.version:
        edgar.version, edgar.files[BULK] = version, edgar.files[BULK].replace(b"xxxx", b"yyyy")
    assert cli("download", "sec")[0] == 0
    assert edgar.requests[2][1]["Range"] not in (None, "bytes=0-")
    assert (folder() / "companyfacts.zip").read_bytes() == edgar.files[BULK]
    assert sorted(file.name for file in folder().iterdir()) == ["companyfacts.zip", "submissions.zip"]
