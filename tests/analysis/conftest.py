import shutil

import pytest


@pytest.fixture
def copy_of(recorded):
    """A copy in the test's own folder, to be changed."""
    return lambda name, path=None: shutil.copy(recorded(name), path or f"{name}.h5")
