import gc

import pytest

from labutils.rehearsal import session


def pytest_collection_finish():
    gc.freeze()  # so that a test which collects garbage does not scan every library again


@pytest.fixture
def device():
    return session.get_target()
