# SPDX-License-Identifier: GPL-2.0-or-later
"""This build, installed once for all tests."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")

sys.path += [str(ROOT / name) for name in ("hypervisor", "packaging", "tests/oracle")]


def run(*argv, **options):
    """Returns the output, with stderr in it."""
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, check=False, **options)
    assert result.returncode == 0, f"{argv} ended with {result.returncode}:\n{result.stdout}"
    return result.stdout


def make(*arguments):
    return run("make", "-s", *arguments, cwd=ROOT)


def scratch_folder():
    folder = Path(tempfile.mkdtemp(prefix="domprof-test-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def prefix():
    folder = scratch_folder()
    make("install", f"prefix={folder}")
    return folder
