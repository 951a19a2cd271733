import itertools
import os
from pathlib import Path

import pytest

from olaf.network.lifecycle import bring_up, take_down
from olaf.network.loan import lend, restore
from olaf.network.rights import hand_back_run
from olaf.network.state import NetworkFolder
from olaf.network.which_plan import find_plan
from olaf.stored.run_folder import RunFolder
from olaf_core.errors import InputError
from olaf_core.experiment import Experiment
from olaf_core.plan import Plan, loopback_sites

USER = 1234
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


def plan_with(first_port=9000, **queue):
    experiment = Experiment(queue=queue)
    sites = loopback_sites(experiment, itertools.count(first_port))
    return Plan(experiment=experiment, shapes=(), sites=sites)


def fill(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    "names",
    ["plan.json", "logs/j1w1.log", "keeper.pid plan.json", "keeper.pid config.toml logs/j1w1.log"],
)
def test_up_and_down_refuse_a_folder_that_is_not_a_networks(tmp_path, monkeypatch, names):
    monkeypatch.setattr("olaf.network.lifecycle._start_keeper", None)  # Even if the guard fails.
    fill(tmp_path, names)
    with pytest.raises(InputError, match="move that folder"):
        take_down(NetworkFolder(tmp_path))
    with pytest.raises(InputError, match="move that folder"):
        bring_up(NetworkFolder(tmp_path), Experiment(), "embedded", None)
    assert files_in(tmp_path) == dict.fromkeys(names.split(), "mine")


def test_down_clears_what_a_crashed_network_left_but_its_logs(tmp_path):
    fill(tmp_path, "keeper.pid network.json plan.json loan.json logs/s1.log")
    for _ in range(2):
        assert not take_down(NetworkFolder(tmp_path))
    assert set(files_in(tmp_path)) == {"keeper.pid", "logs/s1.log"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_UID", str(USER))
    monkeypatch.chdir(tmp_path)
    os.chown(tmp_path, USER, 0)
    return tmp_path


def left_to_root(home):
    return {str(path.relative_to(home)) for path in home.rglob("*") if path.stat().st_uid == 0}


@needs_root
@pytest.mark.parametrize("out", ["a", "a/b/c"])
def test_all_that_a_run_made_under_sudo_is_handed_back_and_nothing_else(home, out):
    fill(home / out, "plan.json tensorboard/job/events checkpoints/job/last notes.txt")
    hand_back_run(RunFolder(Path(out)))
    assert left_to_root(home) == {f"{out}/notes.txt"}


@needs_root
def test_a_folder_that_root_uses_for_other_things_stays_roots(home):
    fill(home, "a/other a/b/plan.json")
    hand_back_run(RunFolder(Path("a/b")))
    assert left_to_root(home) == {"a", "a/other", "a/b", "a/b/plan.json"}


def test_only_the_keys_that_changed_during_a_run_outlast_it(tmp_path):
    folder = NetworkFolder(tmp_path)
    plan_with(window=4, capacity=9).save(folder.plan)
    lend(folder, plan_with(window=4, capacity=9, mode="fifo"))
    plan_with(capacity=9, mode="fifo", threshold="5%").save(folder.plan)
    restore(folder)
    assert Plan.load(folder.plan) == plan_with(capacity=9, threshold="5%")
    assert not folder.loan.exists()


def test_a_run_on_the_network_means_the_networks_plan_and_another_run_its_own(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    network, guest, apart = NetworkFolder(), RunFolder(Path("guest")), RunFolder(Path("apart"))
    with pytest.raises(InputError, match="no network in runs/network"):
        find_plan(None)
    for folder, first_port in ((network, 9000), (guest, 9000), (apart, 9100)):
        folder.path.mkdir(parents=True)
        plan_with(first_port).save(folder.plan)
    assert find_plan(None) == find_plan(guest.path) == find_plan(guest.plan) == network.plan
    assert find_plan(apart.path) == apart.plan
