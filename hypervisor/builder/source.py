# SPDX-License-Identifier: GPL-2.0-only
"""The part of a Xen source tree that the hypervisor is built from."""

import os
import re
import shutil
from pathlib import Path

from . import cache
from .system import BuildError

TOP_FILE = "Config.mk"
FOLDERS = ("config", "xen")
# Only versions that the lab has run.
SUPPORTED_VERSIONS = ("4.17", "4.20")
PRODUCTS = (".o", ".a")


def _files(tree):
    """Paths relative to `tree`, without most of what an earlier build in it has left."""
    names = [TOP_FILE]
    for top in FOLDERS:
        for folder, _, files in os.walk(tree / top):
            relative = os.path.relpath(folder, tree)
            names += [f"{relative}/{name}" for name in files
                      if not name.startswith(".") and not name.endswith(PRODUCTS)
                      and not os.path.islink(f"{folder}/{name}")]
    return sorted(names)


def check_version(number, where):
    if number not in SUPPORTED_VERSIONS:
        raise BuildError(f"{where} is Xen {number}, and the sampler supports only Xen "
                         f"{' and '.join(SUPPORTED_VERSIONS)}. Use one of those; Debian 12 and 13 "
                         "ship them.")


def version(tree):
    """Such as "4.17"."""
    makefile = (tree / "xen/Makefile").read_text(errors="replace")
    return ".".join(re.findall(r"(?m)^export XEN_(?:SUB)?VERSION\s*=\s*(\d+)", makefile)) or "?"


def check_is_tree(tree, advice):
    if not (tree / TOP_FILE).is_file() or not (tree / "xen/Makefile").is_file():
        raise BuildError(f"{tree} is not a Xen source tree. "
                         f"{advice} the folder that holds {TOP_FILE} and xen/.")


def check(tree):
    check_is_tree(tree, "Give --source")

    # The sampler frees its memory in RCU callbacks, which must not outlive its code.
    livepatch = (tree / "xen/common/livepatch.c").read_text(errors="replace")
    if not re.search(r"void free_payload\([^}]*\brcu_barrier\(\);", livepatch):
        raise BuildError(f"the Xen of {tree} unloads a live patch without waiting for RCU, which "
                         "would let the sampler crash it. Update Xen.")


def fingerprint(tree):
    names = _files(tree)
    return cache.key(names, *(Path(tree, name).read_bytes() for name in names))


def copy(tree, destination):
    for name in _files(tree):
        target = destination / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree / name, target)
        target.chmod(0o755 if (tree / name).stat().st_mode & 0o100 else 0o644)
