"""Runs the program on simulated GPUs."""

import json
import os

import pytest
from program import BUILD, ROOT, command, launch

WITH_GPUS = ROOT / "tests/simulated/with-gpus"


def needs_stand_in(library):
    found = list((BUILD / "tests/simulated/lib").glob(f"lib{library}.so*"))
    return pytest.mark.skipif(not found, reason=f"the build has no stand-in for {library}")


def on_gpus(*words, gpus=2, ranks=2, faults=""):
    environment = os.environ | {"STALLMAP_BUILD": str(BUILD), "STALLMAP_SIM_FAULTS": faults}
    return launch([WITH_GPUS, gpus, *command(*words, ranks=ranks)], env=environment)


def summary_on_gpus(*words, status=0, **options):
    done = on_gpus(*words, "--json", "-", **options)
    assert done.returncode == status, done.stderr
    result = json.loads(done.stdout)
    assert result["device"] == "simulated"
    return result | {"printed": done.stderr}
