"""Python imports this as it starts. Any Python may, so it has nothing that an old one cannot parse."""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
if sys.version_info >= (3, 8):  # noqa: UP036
    try:
        import stallmap_recorder

        stallmap_recorder.install()
    except Exception as _error:
        sys.stderr.write("stallmap: the recorder cannot start, and the job goes on: " + repr(_error) + "\n")

# This file hides any other of its name, such as Debian's. Python 2 empties a module that nothing holds.
_this = sys.modules.pop("sitecustomize")
_place = [(_at, _entry) for _at, _entry in enumerate(sys.path) if os.path.abspath(_entry) == _here]
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _here]
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
    for _at, _entry in _place:
        sys.path.insert(_at, _entry)
