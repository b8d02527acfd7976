# SPDX-License-Identifier: GPL-2.0-or-later
"""The build machine: the checkout, its programs, and what is said to the user."""

import shutil
import subprocess
import sys
from pathlib import Path

LAB_DIR = Path(__file__).resolve().parent.parent
CHECKOUT = LAB_DIR.parent.parent
TAIL_LINES = 40


class LabError(Exception):
    """The lab itself failed, as opposed to the command that it was to run."""


def say(message):
    print(f"lab: {message}", file=sys.stderr, flush=True)


def tail(text):
    return "\n".join(text.splitlines()[-TAIL_LINES:])


def missing(what):
    return LabError(f"{what} is missing; install the packages in {LAB_DIR / 'packages.txt'}")


def require(*programs):
    absent = [program for program in programs if not shutil.which(program)]
    if absent:
        raise missing(", ".join(absent))


def run(*argv, stderr=subprocess.PIPE, **options):
    """Return a program's output. By default its diagnostics are shown only if it fails."""
    argv = [str(word) for word in argv]
    require(argv[0])
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr,
                            text=True, errors="replace", check=False, **options)
    if result.returncode:
        output = tail(result.stdout + (result.stderr or ""))
        raise LabError(f"`{' '.join(argv)}` failed\n{output}".rstrip())
    return result.stdout
