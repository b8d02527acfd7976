# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's programs for guests: this machine's own, at their usual paths."""

from pathlib import Path

from .host import missing, run


def _add_python_library(archive, interpreter):
    """The part of the standard library that Debian calls minimal, less its extension modules."""
    for path in run("dpkg-query", "--listfiles", f"lib{interpreter}-minimal").splitlines():
        if path.startswith("/usr/lib/") and path.endswith(".py"):
            archive.add_file(path, Path(path))
    archive.add_folder(f"/usr/lib/{interpreter}/lib-dynload")


def add(archive, names):
    for name in names:
        path = Path("/usr/bin") / name
        if not path.exists():
            raise missing(path)
        program = path.resolve()
        archive.add_program(program, program)
        if program != path:
            archive.add_link(path, program)
        if name == "python3":
            _add_python_library(archive, program.name)
