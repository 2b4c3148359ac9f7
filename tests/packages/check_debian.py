"""The .deb on a bare Debian, and `pip install git+URL` there and here."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from program import BUILD, LIGHT, MPIRUN, ROOT, launch
from roots import Root

RUN = ["run", *LIGHT, "--time=8s", "--output=run.h5", "--json=-"]
RELEASED = ROOT / "tests/released/schema-1-run.h5"


def test_the_deb_brings_all_that_it_needs(tmp_path):
    release = Path("/etc/os-release").read_text().partition("VERSION_CODENAME=")[2].split()[0]
    subprocess.run(["debootstrap", "--variant=minbase", release, tmp_path / "root"], check=True)
    shutil.copy("/etc/hosts", tmp_path / "root/etc")
    root = Root(tmp_path / "root")
    subprocess.run(["cpack", "-G", "DEB", "--config", BUILD / "CPackConfig.cmake"], check=True)
    (package,) = Path().glob("*.deb")
    shutil.copy(package, root.folder)
    root.as_root("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "-y", f"/{package}")
    done = root.run(" ".join([*MPIRUN, "-np 2 stallmap", *RUN]))
    assert json.loads(done.stdout)["ranks"] == 2
    for released in RELEASED.parent.glob("*.h5"):
        shutil.copy(released, root.home)
        assert root.run(f"stallmap html {released.name} --output page.html").stderr == ""
    root.run("stallmap html run.h5")
    assert "plotly.js" in (root.home / "run.html").read_text()
    root.as_root("apt-get", "remove", "-qq", "-y", "stallmap")
    assert list((root.folder / "usr").rglob("*stallmap*")) == []


def install_from_git(**variables):
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", f"git+{ROOT.as_uri()}"], check=True, env=os.environ | variables)
    done = launch(["env/bin/stallmap", "html", RELEASED, "--output=page.html"])
    assert done.returncode == 0, done.stderr
    assert "plotly.js" in Path("page.html").read_text()


def test_pip_compiles_the_program_from_a_git_url():
    install_from_git()
    done = launch([*MPIRUN, "-np", 2, "env/bin/stallmap", *RUN])
    assert json.loads(done.stdout)["ranks"] == 2
    done = launch(["env/bin/stallmap", "dataset", "--data=d", "--format=parquet", "--files=1"])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("lack", [{"CXX": "false", "CC": "false"}, {"PKG_CONFIG_LIBDIR": "/nonexistent"}])
def test_where_it_cannot_the_page_still_works_and_the_rest_says_why(lack):
    install_from_git(**lack)
    done = launch(["env/bin/stallmap", *RUN])
    assert done.returncode == 2
    assert "pip could not compile the program" in done.stderr
