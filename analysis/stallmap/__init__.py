"""Loads stallmap's results files as pandas DataFrames. `stallmap html` draws them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from stallmap.history import load_runs
from stallmap.results import Results, ResultsError, load_file

__all__ = ["Results", "ResultsError", "load", "load_file", "load_runs"]
__version__ = "0.1.0"


def load(path: str | os.PathLike[str]) -> Any:
    """The `Results` of a file, or one tidy DataFrame of all the runs in a folder.

    `load_file` and `load_runs` each do one of these, and tell a type checker which.
    """
    return load_runs(path) if Path(path).is_dir() else load_file(path)
