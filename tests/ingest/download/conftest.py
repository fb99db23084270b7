import pytest

from steelyard.ingest.download import transfer


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_WAIT_SECONDS", 0)
