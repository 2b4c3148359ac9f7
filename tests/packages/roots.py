"""A folder as the root of a system, in which an ordinary user runs commands."""

import shutil
import subprocess
from pathlib import Path

from program import launch

USER = 65534
# The root folder, then the folders that it sees at their own paths, then "--" and the command.
ENTER = """
root=$1; shift
mount --bind "$root" "$root"
for folder in proc sys dev; do mkdir -p "$root/$folder"; mount --rbind "/$folder" "$root/$folder"; done
while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --bind -o ro "$1" "$root$1"; shift; done
shift
exec "$@"
"""


class Root:
    def __init__(self, folder, shown=()):
        self.folder, self.shown = Path(folder), list(shown)
        self.home = self.folder / "home/user"
        self.home.mkdir(parents=True)
        shutil.chown(self.home, USER, USER)
        (self.folder / "tmp").mkdir(exist_ok=True)
        (self.folder / "tmp").chmod(0o1777)
        self.folder.chmod(0o755)

    def _line(self, *words):
        return ["unshare", "--mount", "sh", "-ec", ENTER, "sh", self.folder, *self.shown, "--", *words]

    def as_root(self, *words):
        subprocess.run(self._line("chroot", self.folder, *words), check=True, stdin=subprocess.DEVNULL)

    def run(self, script, status=0):
        """With no variable but HOME and PATH, in the user's home."""
        path = "PATH=/home/user/env/bin:/usr/bin:/bin"
        user = [shutil.which("chroot"), f"--userspec={USER}:{USER}", "--groups=", self.folder]
        line = self._line("env", "-i", "HOME=/home/user", path, *user, "/bin/sh", "-ec", f"cd; {script}")
        done = launch(line, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done
