# SPDX-License-Identifier: GPL-2.0-only
"""The cache: folders that are made once, under a lock, and never change afterwards."""

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from .system import say


def root():
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    ours = os.environ.get("DOMPROF_CACHE") or Path(user_cache) / "domprof"
    return Path(ours).resolve() / "xen-build"


def key(*parts):
    """A name that changes whenever one of `parts` (bytes, or values with a stable repr) does."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:20]


@contextlib.contextmanager
def locked(folder):
    """Keep other builders out of `folder`. Yields the path of a log that is beside it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another build in {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_inheritable(lock.fileno(), True)
        yield Path(f"{folder}.log")


def entry(kind, name, produce):
    """Return the folder kind/name, calling produce(empty_folder, log) first if there is none."""
    folder = root() / kind / name
    if folder.is_dir():
        return folder
    with locked(folder) as log:
        if not folder.is_dir():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            log.unlink(missing_ok=True)
            partial.mkdir()
            try:
                produce(partial, log)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
