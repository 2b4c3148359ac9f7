"""Others' files, which the repository does not hold."""

import os
from pathlib import Path

import pytest


def sample(name):
    if not (folder := os.environ.get("STALLMAP_SAMPLES")):
        pytest.skip(f"set STALLMAP_SAMPLES to the folder that holds {name}")
    return Path(folder, name)
