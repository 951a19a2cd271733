import pytest

from tests.deploy.network import Network


@pytest.fixture
def network(tmp_path):
    with Network(tmp_path) as made:
        yield made
