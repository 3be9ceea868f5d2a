import pytest

from tests.support.service import Gradgate


@pytest.fixture
def cli(tmp_path):
    with Gradgate(tmp_path) as gradgate:
        yield gradgate
