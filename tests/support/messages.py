"""The texts that the sources can show to a user, taken from their string literals."""

import ast
import re

from program import ROOT

# Comments and characters come first, so that a quotation mark in one starts no string.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])'|R"(\w*)\((?P<raw>.*?)\)\1"|(?P<joined>(?:"(?:\\.|[^"\\\n])*"\s*)+)""",
    re.DOTALL,
)


def in_cpp(source):
    """Literals that stand next to each other count as one."""
    for token in _TOKEN.finditer(source):
        if token["raw"] or token["joined"]:
            yield token["raw"] or "".join(re.findall(r'"((?:\\.|[^"\\\n])*)"', token["joined"]))


def in_python(source):
    """Each field of an f-string becomes {}, as in C++."""
    tree = ast.parse(source)
    pieces = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            pieces.update(node.values)
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces:
            yield node.value


def all_messages():
    """Pairs of a path from the project's root and a text, for the program, its recorder and the page."""
    readers = {".cpp": in_cpp, ".hpp": in_cpp, ".cu": in_cpp, ".cuh": in_cpp, ".py": in_python}
    for folder in ("src", "io", "collectives", "analysis/stallmap"):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in readers:
                for text in readers[path.suffix](path.read_text()):
                    yield str(path.relative_to(ROOT)), text.replace("\\n", "\n")
