import re
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from tests.interfaces.listing import COMMAND, breaks, read
from tests.interfaces.surface import AREAS, MODULES, PACKAGES

ROOT = Path(__file__).parents[2]


@cache
def found(area):
    return dict(AREAS[area]())


def names_on(page):
    return set(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text("utf-8")))


@pytest.mark.parametrize("area", AREAS)
def test_all_that_is_listed_is_still_there(area):
    assert breaks(read(area), found(area)) == []


@pytest.mark.parametrize("area", AREAS)
def test_all_that_is_public_is_listed(area):
    assert found(area) == read(area), f"if it is meant to stay for good, run: {COMMAND}"


@pytest.mark.parametrize(
    ("now", "faults"),
    [
        ({"f()": ["1:a!", "2:b=1", "c=2"], "g()": ["1:x!"]}, []),
        ({"f()": ["1:a=None", "2:b=1"]}, []),
        ({}, ["f() is gone"]),
        ({"f()": ["1:a!"]}, ["f() has lost 2:b=1"]),
        ({"f()": ["1:a!", "2:b=2"]}, ["f() has lost 2:b=1"]),
        ({"f()": ["1:a!", "2:c=1", "3:b=1"]}, ["f() has lost 2:b=1"]),
        ({"f()": ["1:a!", "2:b=1", "c!"]}, ["f() now needs c"]),
    ],
)
def test_only_a_change_that_would_stop_a_caller_is_a_break(now, faults):
    assert breaks({"f()": ["1:a!", "2:b=1"]}, now) == faults


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_offers_its_names_for_completion(name):
    assert set(read("python")[name]) <= set(dir(import_module(name)))


@pytest.mark.parametrize("module", [*PACKAGES, *MODULES])
def test_the_page_has_a_row_with_each_modules_names(module):
    page = (ROOT / "docs" / "interfaces.md").read_text("utf-8")
    [row] = re.findall(rf"^\| `{re.escape(module)}` \|(.*?)\|", page, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", row)) == read("python")[module]


def test_the_page_names_every_command():
    page = (ROOT / "docs" / "interfaces.md").read_text("utf-8")
    rows = re.findall(r"^\| `(olaf [a-z ]+)` \|(.*?)\|", page, re.MULTILINE)
    named = [
        f"{first} {rest}".strip()
        for first, cell in rows
        for rest in re.findall(r"`([a-z ]+)`", cell) or [""]
    ]
    assert sorted(named) == sorted(read("commands"))


def test_the_pages_name_every_variable_route_and_metric():
    services = read("services")
    metrics = {name for name in services if name.startswith("olaf_")}
    others = {word for name in services.keys() - metrics for word in services[name]}
    assert others - names_on("interfaces.md") == set()
    assert metrics - names_on("monitoring.md") == set()


def test_the_docs_and_the_examples_import_only_public_names():
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.py")]
    text = "\n".join(path.read_text("utf-8") for path in paths)
    imports = re.findall(r"^\s*from (olaf[\w.]*) import (.+)$", text, re.MULTILINE)
    used = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    listed = read("python")
    public = {f"{module}.{name}" for module in [*PACKAGES, *MODULES] for name in listed[module]}
    assert used
    assert used - public == set()
