"""skips.py REPORTS [EXPECTED]: lists the skips in a folder of reports by pytest and logs of ctest.

With EXPECTED, a file of patterns, it fails if the reason for a skip matches none of them.
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def skips(folder):
    """Pairs of a place and a reason."""
    for report in folder.glob("*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            for skip in case.iter("skipped"):
                whole_file = skip.get("message") == "collection skipped"
                yield case.get("name"), skip.text if whole_file else skip.get("message")
    for log in folder.glob("*.log"):
        yield from re.findall(r"([^\s/]+:\d+): Skipped\n(.*)", log.read_text(errors="replace"))


def main(folder, expected=None):
    lines = Path(expected).read_text().splitlines() if expected else [".*"]
    patterns = [line for line in lines if line and not line.startswith("#")]
    status = 0
    for place, reason in sorted(set(skips(Path(folder)))):
        if any(re.search(pattern, reason) for pattern in patterns):
            print(f"skipped {place}: {reason}")
        else:
            print(f"FAILED, since it may not be skipped here: {place}: {reason}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
