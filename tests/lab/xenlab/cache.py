# SPDX-License-Identifier: GPL-2.0-or-later
"""Folders that are made once and kept outside the checkout."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from .host import say


def root():
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("DOMPROF_CACHE") or user_cache / "domprof").resolve() / "lab"
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextlib.contextmanager
def lock(name):
    with open(root() / f"{name}.lock", "wb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run to finish with {name}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def empty_folder(path):
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


def entry(name, inputs, fill):
    """Return the folder that fill(folder) makes from inputs, a list of str and bytes.

    It gets its final name only when it is whole, and never changes after that.
    """
    path = root() / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"
    if not path.exists():
        with lock(name):
            if not path.exists():
                partial = empty_folder(root() / f"{name}.partial")
                fill(partial)
                partial.rename(path)
    return path
