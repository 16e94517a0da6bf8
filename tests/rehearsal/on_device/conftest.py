import pytest

from labutils import rehearsal


@pytest.fixture
def device():
    return rehearsal.active()
