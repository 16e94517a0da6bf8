"""Settings for the tests and for nbval's kernels alike."""

import atexit
import os
import shutil
import tempfile
from importlib import util

import pytest

# Never the reader's own choices, and never a GPU: the stored outputs come from a machine without.
os.environ["LABUTILS_HOME"] = tempfile.mkdtemp(prefix="labutils-home-")
os.environ["CUDA_VISIBLE_DEVICES"] = ""
atexit.register(shutil.rmtree, os.environ["LABUTILS_HOME"], ignore_errors=True)


def pytest_collection_modifyitems(items):
    if not util.find_spec("mindspore"):
        for item in items:
            if "mindspore" in item.nodeid:
                item.add_marker(pytest.mark.skip(reason="the mindspore extra is not installed"))
