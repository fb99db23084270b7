"""Damaged files are named with their remedy, and a workspace can be moved, copied and locked."""

import json
import shutil
import subprocess
import sys

import pytest

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.training.dataset import load_dataset


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def garble(path):
    content = bytearray(path.read_bytes())
    for position in range(len(content) // 3, len(content), 997):
        content[position] ^= 0x10
    path.write_bytes(content)


def remove(path):
    path.unlink()


DAMAGES = [truncate, garble, remove]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_online_store_is_named_and_rebuilt(trained, cli, damage):
    ranking = pipeline.score(workspace=trained)
    pipeline.materialize("2024-06", trained)
    moved = Workspace(
        shutil.copytree(trained.root, trained.root.with_name("copy"))
    )  # with no open connection
    damage(moved.online_store)
    code, _, error = cli("status", "--workspace", moved.root)
    assert code == 1 and str(moved.online_store) in error and "steelyard materialize" in error
    pipeline.materialize("2024-06", moved)
    status = pipeline.status(moved)
    assert (status.problems, status.scored) == ([], True)
    assert pipeline.score(workspace=moved).equals(ranking)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("releases/*/features-2022.parquet", garble),
        ("releases/*/labels-2023.parquet", remove),
        ("releases/*/release.json", truncate),
    ],
)
def test_a_damaged_release_is_named_and_rebuilt(trained, pattern, damage):
    (path,) = trained.root.glob(pattern)
    content = path.read_bytes()
    damage(path)
    with pytest.raises(SteelyardError, match=f"{path.name} is .*steelyard materialize"):
        pipeline.train(workspace=trained)
    assert path.name in pipeline.status(trained).problems[0]
    pipeline.materialize("2024-06", trained)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "damage"), [("model.onnx", garble), ("model.onnx", truncate), ("manifest.json", truncate)]
)
def test_a_damaged_model_is_named_and_rebuilt(trained, name, damage):
    ranking = pipeline.score(workspace=trained)
    damage(trained.models / trained.state.model / name)
    with pytest.raises(SteelyardError, match=f"(?s){name} is .*steelyard train"):
        pipeline.score(workspace=trained)
    pipeline.train(workspace=trained)
    assert pipeline.score(workspace=trained).equals(ranking)


@pytest.mark.parametrize("pattern", ["tables/prices-2020-*", "scores/*/scores.parquet", "state.json"])
@pytest.mark.parametrize("damage", [truncate, remove])
def test_what_cannot_be_rebuilt_is_named_and_left_alone(trained, cli, pattern, damage):
    (path,) = trained.root.glob(pattern)
    damage(path)
    code, _, error = cli("status", "--workspace", trained.root)
    assert code == 1 and str(path) in error and "backup" in error


def test_a_damaged_registry_is_rebuilt_unasked(trained):
    truncate(trained.registry)
    assert pipeline.train(workspace=trained).id == trained.state.model


def test_a_newer_format_is_refused_before_anything_is_read(trained, cli):
    (trained.root / "state.json").write_text(json.dumps({"format": 99, "tables": ["of another shape"]}))
    trained.settings_file.write_text("[unheard_of]")
    assert "written by a newer Steelyard" in cli("score", "--workspace", trained.root)[2]


def test_a_copy_reads_its_own_files_from_any_directory(trained, tmp_path, monkeypatch):
    ranking = pipeline.score(workspace=trained)
    copy = Workspace(shutil.copytree(trained.root, tmp_path / "a copy [1] é's"))
    for path in trained.root.rglob("*.parquet"):
        path.write_bytes(b"the original is gone")
    monkeypatch.chdir(trained.root)
    assert load_dataset(copy, open_release(copy)).rows.height == len(pipeline.export_features(workspace=copy))
    assert pipeline.score(workspace=copy).equals(ranking)
    assert pipeline.materialize("2024-07", copy).month == "2024-07"


def test_a_second_writer_is_told_who_holds_the_workspace_and_readers_go_on(trained):
    def run(command):
        program = "from steelyard.pipeline.cli import main; main()"
        return subprocess.run(
            [sys.executable, "-c", program, command, "--workspace", trained.root],
            capture_output=True,
            text=True,
        )

    with trained.locked("train"):
        writer, reader = run("monthly"), run("status")
    assert (writer.returncode, reader.returncode) == (1, 0)
    assert "in use by `train` (process " in writer.stderr
