import sys

import pytest

from olaf.launch.ray import cargo
from olaf.launch.ray.actor import PLAN, unpack
from olaf_core.errors import InputError
from olaf_core.plan import Plan
from olaf_core.program import Program
from tests.planned import plan_of

CODE = {
    "shipped_env.py": "import shipped_parts.maps, json, numpy",
    "shipped_parts/__init__.py": "",
    "shipped_parts/maps.py": "",
    "shipped_parts/level.txt": "##",
    "shipped_parts/.env": "PASSWORD=mine",
    "shipped_never_imported.py": "",
}


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    unpack({name: text.encode() for name, text in CODE.items()}, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield plan_of(jobs=[{"env": "shipped_env:Maze-v0", "wrappers": ["numpy:sum"]}]).experiment
    for name in [name for name in sys.modules if name.startswith("shipped_")]:
        del sys.modules[name]


def test_a_users_module_goes_with_what_it_imports_but_for_installed_and_hidden_files(experiment):
    files = cargo.module_files(experiment)
    left_out = {"shipped_parts/.env", "shipped_never_imported.py"}
    assert files == {f"modules/{name}": CODE[name].encode() for name in CODE.keys() - left_out}


def test_too_much_code_is_refused(experiment, monkeypatch):
    monkeypatch.setattr(cargo, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="install it on the nodes"):
        cargo.module_files(experiment)


def test_a_users_program_is_found_from_the_folder_in_which_it_lands(tmp_path, monkeypatch):
    ours = Program.at(None)
    unpack(cargo.plan_files(plan_of().model_copy(update={"program": ours.json})), tmp_path)
    monkeypatch.chdir(tmp_path)
    theirs = Program.at(Plan.load(tmp_path / PLAN).program)
    assert theirs.json.parent == tmp_path
    assert theirs.json.read_bytes() == ours.json.read_bytes()
    assert theirs.p4info.read_bytes() == ours.p4info.read_bytes()
