# SPDX-License-Identifier: GPL-2.0-or-later
"""An initramfs: a cpio archive in the "newc" format."""

import os
import stat
import time
from pathlib import Path, PurePosixPath

ELF_MAGIC = b"\x7fELF"


def _is_elf(path):
    with open(path, "rb") as file:
        return file.read(len(ELF_MAGIC)) == ELF_MAGIC


class Initramfs:
    """Entries by their path in the archive. A later one replaces an earlier one."""

    def __init__(self, libraries):
        self.libraries = libraries
        self._entries = {}

    def _put(self, name, mode, content):
        name = PurePosixPath(name)
        for parent in reversed(name.parents[:-1]):
            self._entries.setdefault(parent, (stat.S_IFDIR | 0o755, b""))
        self._entries[name] = (mode, content)

    def add_folder(self, name):
        self._put(name, stat.S_IFDIR | 0o755, b"")

    def add_text(self, name, text):
        self._put(name, stat.S_IFREG | 0o644, os.fsencode(text))

    def add_link(self, name, target):
        self._put(name, stat.S_IFLNK | 0o777, os.fsencode(target))

    def add_file(self, name, source):
        self._put(name, source.stat().st_mode, source)

    def add_program(self, name, source):
        """Add a file and, if it is an ELF program, the shared libraries that it loads."""
        self.add_file(name, source)
        if os.access(source, os.X_OK) and _is_elf(source):
            for path, library in self.libraries.needed_by(source).items():
                self.add_file(path, library)

    def add_tree(self, name, source):
        for path in sorted(source.rglob("*")):
            target = PurePosixPath(name) / path.relative_to(source)
            if path.is_symlink():
                self.add_link(target, os.readlink(path))
            elif path.is_dir():
                self.add_folder(target)
            elif path.is_file():
                self.add_program(target, path)

    def copy(self):
        other = Initramfs(self.libraries)
        other._entries.update(self._entries)
        return other

    def write(self, path):
        entries = [*self._entries.items(), (PurePosixPath("/TRAILER!!!"), (0, b""))]
        now = int(time.time())
        with open(path, "wb") as archive:
            for inode, (name, (mode, content)) in enumerate(entries, 1):
                data = content.read_bytes() if isinstance(content, Path) else content
                encoded_name = os.fsencode(name.relative_to("/")) + b"\0"
                fields = (inode, mode, 0, 0, 1, now, len(data), 0, 0, 0, 0, len(encoded_name), 0)
                header = b"070701" + b"".join(b"%08x" % field for field in fields)
                for part in (header + encoded_name, data):
                    archive.write(part)
                    archive.write(bytes(-len(part) % 4))
        return path
