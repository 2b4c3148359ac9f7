"""The tarball, unpacked elsewhere and used by an ordinary user."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from program import BUILD, LIGHT, MPIRUN, PROGRAM, ROOT, launch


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


@pytest.mark.parametrize("where", ["installed", "built"])
def test_html_draws_the_page_with_the_package_of_its_own_tree(prefix, where):
    pytest.importorskip("plotly")
    program = prefix / "bin/stallmap" if where == "installed" else PROGRAM
    shutil.copy(ROOT / "tests/released/schema-1-run.h5", "-slow job.h5")
    Path("stallmap.py").write_text("raise SystemExit('the folder is on the path')")
    python = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = launch([program, "html", "./-slow job.h5", "--title=-a <b>"], env=python)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("Wrote -slow job.html.")
    assert "write --output p.html" in launch([program, "html", "./-slow job.h5", "p.html"], env=python).stderr
    assert "-a &lt;b&gt;" in Path("-slow job.html").read_text()
    done = launch([program, "html", "./-slow job.h5", "--output", "stallmap.py"], env=python)
    assert (done.returncode, "already exists" in done.stderr) == (2, True)


def test_html_says_what_python_lacks(prefix):
    Path("sitecustomize.py").write_text("import sys; sys.modules['pandas'] = None")
    done = launch([prefix / "bin/stallmap", "html", "r.h5"], env=os.environ | {"PYTHONPATH": str(Path.cwd())})
    assert done.returncode == 2
    assert "pip install h5py jinja2 pandas plotly" in done.stderr


def test_every_package_has_one_version_and_the_same_python_needs():
    version = bash(f"{PROGRAM} --version").split()[1]
    for name in ("pyproject.toml", "analysis/stallmap/__init__.py", "packaging/conda/recipe.yaml"):
        assert re.findall(r'^[ _]*version[_ ]*[=:] "?([\d.]+)', (ROOT / name).read_text(), re.M) == [version]
    whole, alone = (
        re.search(r"^dependencies = (.*)", (ROOT / folder / "pyproject.toml").read_text(), re.M)[1]
        for folder in (".", "analysis")
    )
    assert whole == alone
    recipe = (ROOT / "packaging/conda/recipe.yaml").read_text().replace(" ", "")
    assert [need for need in json.loads(whole) if f"-{need}\n" not in recipe] == []


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_the_deb_declares_its_libraries():
    subprocess.run(["cpack", "-G", "DEB", "--config", BUILD / "CPackConfig.cmake"], check=True)
    depends = bash("dpkg-deb --field stallmap_*.deb Depends")
    assert [name for name in ("libhdf5", "libhwloc", "libopenmpi", "libc6") if name not in depends] == []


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
