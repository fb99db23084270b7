"""The folders form layers, and light commands stay light."""

import ast
import os
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "ingest", "panel", "feature_repo", "validation", "training", "serving", "pipeline"]


def imported_layers(path):
    package = ".".join(["steelyard", *path.relative_to(ROOT).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("steelyard."))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_those_before_it(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - ({"training"} if layer == "serving" else set())
    found = {(path.name, other) for path in (ROOT / layer).rglob("*.py") for other in imported_layers(path)}
    assert found
    assert {(name, other) for name, other in found if other not in allowed} == set()


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    assert set(listed) == {".".join(["steelyard", *folder.parts]) for folder in folders}


def test_scoring_and_lookups_import_no_heavy_library(trained):
    heavy = {"torch", "great_expectations", "feast", "optuna", "sklearn", "fastapi", "redis"}
    program = (
        "import sys; from steelyard.pipeline import cli, explain, score, status;"
        "from steelyard.serving import Client; top = score().company_id[0]; status(); Client().features();"
        f"assert explain(top).drivers[0].trail; print({heavy} & set(sys.modules))"
    )
    environment = os.environ | {"STEELYARD_WORKSPACE": str(trained.root)}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert done.stdout == "set()\n", done.stderr
