"""The tables of facts that ship with the package."""

from pathlib import Path

import pytest
import yaml

import labutils
from labutils.system import tables

PACKAGE = Path(labutils.__file__).parent
NAMES = sorted(str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.yaml"))


@pytest.mark.parametrize("name", NAMES)
def test_a_table_reads_the_same_without_libyaml(name):
    assert yaml.load((PACKAGE / name).read_bytes(), yaml.SafeLoader) == tables.load(PACKAGE / name)
