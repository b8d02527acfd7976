# SPDX-License-Identifier: GPL-2.0-or-later
"""The shared libraries and the loader that programs get inside the lab."""

import dataclasses
import os
import re
import subprocess
from pathlib import Path

from .host import LabError

FOLDER = Path("/lib/x86_64-linux-gnu")
LOADER = Path("/lib64/ld-linux-x86-64.so.2")
# Debian 12's sqlite3 refuses any other version of its library.
ALWAYS_NATIVE = {"libsqlite3.so.0"}


@dataclasses.dataclass(frozen=True)
class Libraries:
    """Those in the unpacked packages under `roots`, and after them the build machine's.

    A newer release's libraries also serve programs that were built for an older one.
    """

    roots: tuple[Path, ...] = ()

    @property
    def _folders(self):
        return [root / f"usr{FOLDER}" for root in self.roots] + [FOLDER]

    def find(self, name):
        return next(folder / name for folder in self._folders if (folder / name).exists())

    def needed_by(self, program):
        """The file of each library that a program loads, by its path inside the lab."""
        loader = self.find(LOADER.name)
        # The loader fails on a static or damaged program, and neither needs a library.
        listing = subprocess.run(
            [loader, "--library-path", ":".join(map(str, self._folders)), program.resolve()],
            env={"LD_TRACE_LOADED_OBJECTS": "1"}, stdin=subprocess.DEVNULL, capture_output=True,
            text=True, errors="replace", check=False).stdout if self._is_dynamic(program) else ""
        if absent := re.findall(r"(\S+) => not found", listing):
            raise LabError(f"{program} needs {', '.join(absent)}, which this machine lacks")
        files = {}
        for path in map(Path, re.findall(r"(?:\t|=> )(/[^=\n]*) \(0x", listing)):
            if path.name == LOADER.name:
                files[LOADER] = loader
            elif path.parent in self._folders:
                usual = FOLDER / path.name
                files[usual] = usual if path.name in ALWAYS_NATIVE else path
            else:  # Found by the program's own search path.
                root = next((root for root in self.roots if path.is_relative_to(root)), "/")
                files["/" / Path(os.path.normpath(path)).relative_to(root)] = path
        return files

    def _is_dynamic(self, program):
        """Asked first, as ldd does, since some loaders would run a static program."""
        return subprocess.run([self.find(LOADER.name), "--verify", program.resolve()],
                              capture_output=True, check=False).returncode in (0, 2)
