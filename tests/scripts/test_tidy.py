"""`.ci/tidy.py`, on a small project whose sources are compiled as one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from program import ROOT

CLANG_TIDY = shutil.which("clang-tidy-14") or shutil.which("clang-tidy")
pytestmark = pytest.mark.skipif(not CLANG_TIDY, reason="there is no clang-tidy")

SOURCES = {
    "src/clean.cpp": "int one() { return 1; }\n",
    "src/faulty.cpp": '#include "outer.hpp"\nnamespace far { int two(); }\nusing far::two;\n',
    "src/outer.hpp": '#include "inner.hpp"\n',
    "src/inner.hpp": "\ntypedef int Count;\n",
    "src/unbuilt.cpp": "int global = 0;\n",
    "src/lax/.clang-tidy": "InheritParentConfig: true\nChecks: -cppcoreguidelines-*\n",
    "src/lax/unbuilt.cpp": "int global = 0;\ntypedef int Count;\n",
}


@pytest.fixture(autouse=True)
def project(in_own_folder):
    shutil.copy(ROOT / ".clang-tidy", ".")
    batch = "".join(f'#include "{Path.cwd()}/src/{name}.cpp"\n' for name in ("clean", "faulty"))
    for name, text in (SOURCES | {"build/Unity/unity_0_cxx.cxx": batch}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    file = Path("build/Unity/unity_0_cxx.cxx").resolve()
    command = f"c++ -std=c++20 -include cmake_pch.hxx -o unity.o -c {file}"
    entry = {"directory": str(file.parents[1]), "file": str(file), "command": command}
    Path("build/compile_commands.json").write_text(json.dumps([entry]))


@pytest.mark.parametrize(
    ("files", "places"),
    [
        (["clean.cpp"], []),
        (["clean.cpp", "faulty.cpp"], ["faulty.cpp:3", "inner.hpp:2"]),
        (["inner.hpp"], ["faulty.cpp:3", "inner.hpp:2"]),
        (["unbuilt.cpp", "lax/unbuilt.cpp"], ["lax/unbuilt.cpp:2", "unbuilt.cpp:1"]),
    ],
)
def test_each_fault_is_found_at_its_own_line(files, places):
    line = [sys.executable, ROOT / ".ci/tidy.py", CLANG_TIDY, "build", "1"]
    named = "".join(f"src/{name}\n" for name in files)
    done = subprocess.run(line, input=named, capture_output=True, text=True, check=False)
    errors = [
        text.removeprefix(f"{Path.cwd()}/src/") for text in done.stdout.splitlines() if ": error: " in text
    ]
    assert sorted(":".join(text.split(":")[:2]) for text in errors) == places, done.stdout + done.stderr
    assert done.returncode == (1 if places else 0)
