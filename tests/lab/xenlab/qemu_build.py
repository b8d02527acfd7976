# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab's own QEMU: Debian's source, plus qemu/tree/, plus qemu/*.patch in name order."""

import filecmp
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import apt, cache
from .host import LAB_DIR, LabError, missing, require, run, say, tail

CHANGES = LAB_DIR / "qemu"
PROGRAM = "qemu-system-x86_64"
CONFIGURE = [
    "--cc=gcc-12", "--host-cc=gcc-12",  # Debian 12's source, with the compiler that it was made for.
    "--target-list=x86_64-softmmu", "--without-default-features", "--without-default-devices",
    "--with-devices-x86_64=lab", "--enable-tcg", "--enable-fdt=system", "--enable-vvfat",
    "--enable-qcow1", "--disable-docs", "--disable-tools", "--disable-debug-info",
    "--disable-install-blobs", "--disable-werror", "--with-git-submodules=ignore",
]


def _files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _check_tools():
    require("gcc-12", "make", "meson", "ninja", "patch", "pkg-config", "dpkg-source")
    for library in ("glib-2.0", "pixman-1", "zlib"):
        if subprocess.run(["pkg-config", "--exists", library], check=False).returncode:
            raise missing(f"the development package of {library}")


def _update_source(download, source):
    """Write only the files that differ, so that ninja rebuilds no more than it must."""
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Path(scratch) / "qemu"
        run("dpkg-source", "--no-copy", "--extract", next(download.glob("*.dsc")), fresh)
        shutil.copytree(CHANGES / "tree", fresh, dirs_exist_ok=True)
        for patch in sorted(CHANGES.glob("*.patch")):
            run("patch", "--batch", "--forward", "--strip=1", "--input", patch, cwd=fresh)
        wanted = {source / path.relative_to(fresh): path for path in _files(fresh)}
        for target, path in wanted.items():
            if not (target.exists() and filecmp.cmp(path, target, shallow=False)):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
        for stale in set(_files(source)) - set(wanted):
            stale.unlink()


def _compile(build):
    output = []
    tenths_shown = 0
    with subprocess.Popen(["ninja", "-C", build, PROGRAM], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as ninja:
        for line in ninja.stdout:
            step = re.match(r"\[(\d+)/(\d+)\]", line)
            if not step:
                output.append(line)
            elif 10 * int(step[1]) // int(step[2]) > tenths_shown:
                tenths_shown += 1
                say(f"building QEMU: step {step[1]} of {step[2]}")
    if ninja.returncode:
        raise LabError(f"QEMU did not build in {build}:\n{tail(''.join(output))}")


def _build(folder):
    _check_tools()
    download = cache.entry("qemu-source", [], lambda into: apt.download_source("qemu", into))
    # The lock on the "qemu" entry also covers this tree, which every series shares.
    work = cache.root() / "qemu.work"
    source, build = work / "source", work / "build"
    say("building QEMU, which takes a few minutes the first time")
    _update_source(download, source)
    stamp = build / "configured-with"
    if not stamp.exists() or stamp.read_text() != repr(CONFIGURE):
        run(source / "configure", *CONFIGURE, cwd=cache.empty_folder(build))
        stamp.write_text(repr(CONFIGURE))
    _compile(build)
    shutil.copy(build / PROGRAM, folder)


def program():
    changes = [(str(path.relative_to(CHANGES)), path.read_bytes()) for path in _files(CHANGES)]
    return cache.entry("qemu", [CONFIGURE, changes], _build) / PROGRAM
