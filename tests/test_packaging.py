import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_trains_outside_the_checkout(tmp_path, source):
    venv.create(tmp_path / "venv", with_pip=True)
    pip, olaf = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/olaf"
    pins = CHECKOUT / "requirements-dev.txt"
    subprocess.run([pip, "install", "--quiet", "-c", pins, source(tmp_path)], check=True)
    command = [olaf, "train", "CartPole-v1", "--json"]
    summary = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout)
    assert summary["reached_target"]
    assert summary["switch"]["departed"] > 0
