import re
from pathlib import Path

from steelyard.core.tables import ITEMS, LAYOUTS
from steelyard.feature_repo.catalogue import FEATURE_NAMES, VIEWS
from steelyard.panel.universe import REASONS

DOCS = Path(__file__).parents[2] / "docs"


def table_under(page, heading):
    """The cells of the first table under a heading."""
    section = (DOCS / page).read_text("utf-8").split(f"## {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def quoted(cell):
    return re.findall("`(.+?)`", cell)


def test_five_views_hold_88_distinct_features():
    assert [len(view.features) for view in VIEWS] == [4, 4, 20, 16, 44]
    assert len(set(FEATURE_NAMES)) == 88


def test_the_documented_features_are_the_catalogues():
    documented = {}
    for view, count, features, _ in table_under("definitions.md", "Features"):
        names = quoted(features)
        if template := re.fullmatch(r"<(item|feature)>(\w+)", names[0]):
            stems = (
                ITEMS if template[1] == "item" else [name for seen in documented.values() for name in seen]
            )
            names = [stem + template[2] for stem in stems if stem not in names]
        assert len(names) == int(count)
        documented[quoted(view)[0]] = names
    assert documented == {view.name: [feature.name for feature in view.features] for view in VIEWS}


def test_the_documented_reasons_are_the_universes():
    assert [quoted(reason)[0] for reason, _ in table_under("definitions.md", "Universe")] == list(REASONS)


def test_the_documented_tables_are_the_layouts():
    rows = {quoted(name)[0]: cells for name, *cells in table_under("tables.md", "Columns")}
    assert list(rows) == list(LAYOUTS)
    for name, (columns, key) in rows.items():
        listed = columns.replace("any of the 20 items", ", ".join(ITEMS)).replace("*", "").split(", ")
        assert [column for column in listed if " " not in column] == list(LAYOUTS[name].columns)
        assert tuple(re.findall(r"\*\*(\w+)", columns)) == LAYOUTS[name].required
        assert tuple(key.split(", ")) == LAYOUTS[name].key
