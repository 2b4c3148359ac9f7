"""Reads from the C++ sources which kinds of finding the code can give.

No test can provoke them all. A kind is a string literal that is assigned to `kind`, or is passed for a
parameter `const char* kind`, or stands before a severity, or begins a GpuFault or a pair of kind and sentence.
"""

import re

from program import ROOT

STRING = r'"(?:[^"\\\n]|\\.)*"'
TOKEN = re.compile(STRING + r"|'(?:[^'\\]|\\.)'|[(){}\[\],;]")
ABOUT_FINDINGS = re.compile(r"Finding\b|findings|Severity::|GpuFault|\.blame = |refusal\(")


def arguments(text, start):
    """The expressions from `start` on, up to a semicolon or the bracket that closes around them."""
    found, depth = [], 0
    for token in TOKEN.finditer(text, start):
        depth += (token[0] in ("(", "{", "[")) - (token[0] in (")", "}", "]"))
        if depth < 0 or (depth == 0 and token[0] in (",", ";")):
            found.append(text[start : token.start()])
            start = token.end()
            if token[0] != ",":
                break
    return found


def helpers(text):
    """The name of each function or lambda that takes a kind, and the kind's place among its parameters."""
    for match in re.finditer(r"(\w+)(?: = \[[^\]]*\])?\(([^(){};]*)const char\* \w*kind\b", text):
        yield match[1], match[2].count(",")


def slots(text):
    """The expressions that become a kind."""
    for match in re.finditer(r"\bkind =(?!=)|\[kind, \w+\] [=:]|(GpuFault\(|\.blame =)\s*\{", text):
        yield arguments(text, match.end())[0]
    for name, place in {("refusal", 0), *helpers(text)}:
        for match in re.finditer(rf"\b{name}\(", text):
            yield from arguments(text, match.end())[place : place + 1]
    if re.search(r"\[kind, \w+\] = \w+;", text):
        yield from re.findall(r'emplace_back\(\s*("\w+"),', text)
    yield from re.findall(r'("\w+"),\s*(?:record::)?Severity::', text)


def kinds_in(text, constants=None):
    text = re.sub(rf"({STRING})|//.*", lambda match: match[1] or "", text)
    found = set()
    for slot in slots(text) if ABOUT_FINDINGS.search(text) else ():
        slot = re.sub(r"(?:\w+::)*(k[A-Z]\w+)", lambda name: (constants or {}).get(name[1], ""), slot)
        slot = re.sub(rf"[=!]=\s*(?:{STRING})?", "", slot)
        found |= set(re.findall(r'(?:^|[?:{]|pair\()\s*"([a-z][a-z0-9_]*)"', slot))
    return found


def given_kinds():
    """The files that give each kind. One that ends with an underscore is completed at run time."""
    sources = {
        path.relative_to(ROOT): path.read_text()
        for folder in ("src", "collectives", "io")
        for path in (ROOT / folder).rglob("*.[ch]pp")
        if path.stem not in ("reference", "figures")
    }
    constants = dict(re.findall(rf"const char\* (k\w+) = ({STRING});", "".join(sources.values())))
    kinds = {}
    for path, text in sources.items():
        for kind in kinds_in(text, constants):
            kinds.setdefault(kind, set()).add(path)
    return kinds
