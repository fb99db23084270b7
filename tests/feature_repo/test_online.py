"""The contract that both back ends keep."""

import threading

import numpy as np
import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.online import Head, open_store
from steelyard.feature_repo.online.codec import pack_rows, pack_table

ODD_IDS = [
    "a/b",
    "'; DROP TABLE rows; --",
    '"',
    "*",
    "Ünï 株 😀",
    " padded ",
    "007",
    "7",
    "a\nb",
    "a\0b",
    "a",
]


@pytest.fixture(params=["sqlite", "redis"])
def workspace(request, tmp_path):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    (tmp_path / "steelyard.toml").write_text(f'[online]\nurl = "{url}"\n')
    return Workspace(tmp_path)


@pytest.fixture
def store(workspace):
    return open_store(workspace)


def publish(store, number, ids=("a", "b")):
    """A release in which every feature of every company equals its number."""
    values = np.full((len(ids), 3), number)
    companies = pl.DataFrame({"company_id": ids, "number": number})
    head = Head(
        release=str(number),
        month="2024-06",
        simulated=False,
        feature_names=["x", "y", "z"],
        history="",
        model=None,
        companies=store.add(f"companies-{number}", lambda: pack_table(companies)),
        features={"2024-06": store.add(f"features-{number}", lambda: pack_rows(ids, values))},
        scores={},
        states=None,
    )
    store.switch(head)
    return head


def test_a_write_replaces_the_whole_segment_and_no_other(store):
    backend = store.backend
    backend.write("one", {"a": b"1", "b": b"\0\xff"})
    backend.write("two", {"a": b"2"})
    assert backend.read("one") == {"a": b"1", "b": b"\0\xff"}
    assert backend.read("one", ["b", "absent", "b"]) == {"b": b"\0\xff"}
    assert backend.read("one", []) == backend.read("absent") == backend.read("absent", ["a"]) == {}
    backend.write("one", {"c": b"3"})
    assert (backend.read("one"), backend.segments()) == ({"c": b"3"}, {"one", "two"})
    backend.write("one", {})
    backend.repair()
    assert (backend.read("two"), backend.segments()) == ({"a": b"2"}, {"two"})


def test_an_empty_store_names_the_command_that_fills_it(store):
    with pytest.raises(SteelyardError, match=r"is empty.*steelyard materialize"):
        store.read(lambda snapshot: snapshot.features())


@pytest.mark.parametrize("company", ODD_IDS)
def test_an_id_is_text_whatever_it_holds(store, company):
    publish(store, 1, ODD_IDS)
    assert store.read(lambda snapshot: snapshot.features(ids=[company]))[0] == [company]


def test_many_rows_at_once(store):
    ids = [f"{number:05}" for number in range(40_000)]
    publish(store, 1, ids)
    found, values = store.read(lambda snapshot: snapshot.features(ids=ids[:0:-1]))
    assert found == ids[1:] and values.shape == (39_999, 3)


def test_a_publish_removes_what_the_last_one_wrote(store):
    publish(store, 1)
    assert publish(store, 2).segments() | {"head"} == store.backend.segments()


def test_a_read_that_a_publish_overtakes_answers_from_the_new_release(workspace, store):
    publish(store, 1)

    def ask(snapshot):
        if snapshot.head.release == "1":
            publish(open_store(workspace), 2)
        return snapshot.head.release, snapshot.features()[1].max()

    assert store.read(ask) == ("2", 2)


def test_readers_never_see_a_mix(workspace, store):
    publish(store, 0)
    writer = threading.Thread(target=lambda: [publish(open_store(workspace), n) for n in range(1, 25)])

    def ask(snapshot):
        features, companies = snapshot.features()[1], snapshot.companies()
        return {int(snapshot.head.release), *features.flat, *companies["number"]}

    writer.start()
    while writer.is_alive():
        assert len(store.read(ask)) == 1
    assert store.read(ask) == {24}


@pytest.mark.parametrize(
    "damage",
    [
        lambda rows: rows | {"a": b"\1" + rows["a"][1:]},
        lambda rows: rows | {"a": rows["b"]},
        lambda rows: {key: row for key, row in rows.items() if key != "a"},
        lambda rows: {},
    ],
    ids=["changed", "swapped", "row lost", "segment lost"],
)
def test_damage_is_named_and_the_next_publish_repairs_it(store, damage):
    publish(store, 1)
    store.backend.write("features-1", damage(store.backend.read("features-1")))
    with pytest.raises(SteelyardError, match="is damaged"):
        store.read(lambda snapshot: snapshot.features())
    publish(store, 1)
    assert store.read(lambda snapshot: snapshot.features())[0] == ["a", "b"]
