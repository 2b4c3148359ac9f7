"""What `stallmap html` runs. `python -m stallmap html` is the same."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import warnings
from pathlib import Path

from stallmap import ResultsError, __version__
from stallmap.page import is_page, render


def write_whole(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
        return
    target = path.resolve()
    temporary = target.with_name(f".stallmap-{os.urandom(8).hex()}.tmp")
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def why_not(output: Path, force: bool) -> str:
    if not output.parent.is_dir():
        return f"cannot write {output}: its folder does not exist"
    if not output.is_file():
        return ""
    with output.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"\x89HDF"):
        return f"{output} is an HDF5 file; give --output another name"
    if start and not force and not is_page(start):
        return f"{output} already exists; give --output another name, or add --replace"
    return ""


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m stallmap", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"stallmap {__version__}")
    about = "Write one page that works offline. Two runs give before and after, and more give trends."
    html = parser.add_subparsers(dest="command", required=True).add_parser(
        "html", help=about, description=about, allow_abbrev=False
    )
    html.add_argument("files", nargs="+", metavar="FILE", help="a results file, or a folder of them")
    html.add_argument(
        "--output", type=Path, metavar="PAGE.html", help="default: the last FILE's name with .html"
    )
    html.add_argument("--title", default="", help="a heading, such as the cluster's name")
    html.add_argument(
        "--replace",
        "--force",
        dest="force",
        action="store_true",
        help="replace a file that is not an earlier page",
    )
    options = parser.parse_args(words)
    named = options.output is not None
    if not named and options.files[-1].endswith(".html"):
        print(f"stallmap: error: to name the page, write --output {options.files[-1]}", file=sys.stderr)
        return 2
    if not named:
        options.output = Path(Path(os.path.abspath(options.files[-1])).name.removesuffix(".h5") + ".html")

    warnings.formatwarning = lambda message, *_, **__: f"stallmap: warning: {message}\n"
    try:
        problem = why_not(options.output, options.force)
        if not problem:
            write_whole(options.output, render(options.files, options.title))
            if not named or sys.stderr.isatty():
                print(f"Wrote {options.output}. Open it in a browser.", file=sys.stderr)
            return 0
    except ResultsError as error:
        problem = str(error)
    except OSError as error:
        problem = f"cannot write {options.output}: {error.strerror}"
    print(f"stallmap: error: {problem}", file=sys.stderr)
    return 2


def html() -> None:
    """The program `stallmap-html`."""
    sys.exit(main(["html", *sys.argv[1:]]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
