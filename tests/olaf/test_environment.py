import os

from olaf.launch.environment import ANY_PORT, METRICS, environment_for, setting
from olaf.launch.role import OLAF


def test_a_metrics_port_that_the_user_exported_for_one_role_reaches_none_of_a_run(monkeypatch):
    monkeypatch.setenv(METRICS, "9464")
    assert METRICS not in environment_for(OLAF)
    with setting({METRICS: ANY_PORT}):
        assert environment_for(OLAF)[METRICS] == ANY_PORT
    assert os.environ[METRICS] == "9464"
