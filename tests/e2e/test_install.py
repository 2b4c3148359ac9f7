"""The tarball, unpacked elsewhere and used by an ordinary user."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from program import BUILD, LIGHT, MPIRUN, launch


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder], check=True)
        (tarball,) = Path(folder).glob("*.tar.gz")
        subprocess.run(["tar", "-xf", tarball, "-C", folder], check=True)
        yield Path(str(tarball).removesuffix(".tar.gz"))


def bash(script):
    return subprocess.run(["bash", "-c", script], check=True, capture_output=True, text=True).stdout


def test_an_ordinary_user_runs_the_main_job(prefix):
    done = launch(
        [*MPIRUN, "-np", 2, prefix / "bin/stallmap", "run", *LIGHT, "--time=12s", "--json=-"],
        cwd=prefix.parent,
        env=os.environ | {"HOME": str(prefix.parent), "TMPDIR": str(prefix.parent)},
        user=65534 if os.geteuid() == 0 else None,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["samples_per_s"]["end_to_end"] > 0
    assert str(BUILD) not in bash(f"ldd {prefix}/bin/stallmap")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["va"], ["validate"]),
        (["io", "--blo"], ["--block-size"]),
        (["run", "--device", ""], ["auto", "cuda", "emulated"]),
        (["collective", "all_"], ["all_reduce", "all_gather"]),
        (["report", ""], []),
    ],
)
def test_completion(prefix, typed, offered):
    words = [f"'{word}'" for word in (f"{prefix}/bin/stallmap", *typed)]
    script = (
        f"source {prefix}/share/bash-completion/completions/stallmap; COMP_WORDS=({' '.join(words)})\n"
        f'COMP_CWORD={len(typed)}; _stallmap {words[0]} {words[-1]} {words[-2]}; echo "${{COMPREPLY[@]}}"'
    )
    assert bash(script).split() == offered


@pytest.mark.skipif(not shutil.which("groff"), reason="there is no groff")
def test_the_man_page_has_the_options_and_no_warning(prefix):
    page = bash(f"groff -man -ww -Tascii -P-cbou {prefix}/share/man/man1/stallmap.1 2>&1")
    assert "-b, --minbytes SIZE" in page
    assert "troff:" not in page


@pytest.mark.skipif(not shutil.which("modulecmd"), reason="there is no Environment Modules")
def test_the_module_file_finds_the_moved_tree(prefix):
    loading = f'eval "$(MODULEPATH={prefix}/share/modulefiles modulecmd bash load stallmap)"'
    assert bash(f"{loading}; command -v stallmap; ls $STALLMAP_HOME/share/stallmap/jobs/slurm.sh").split() == [
        f"{prefix}/bin/stallmap",
        f"{prefix}/share/stallmap/jobs/slurm.sh",
    ]
