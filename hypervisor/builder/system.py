# SPDX-License-Identifier: GPL-2.0-only
"""Errors, progress and the running of tools."""

import shutil
import subprocess
import sys

DEBIAN_PACKAGE_OF_TOOL = {
    "apt-get": "apt",
    "as": "binutils",
    "dpkg-source": "dpkg-dev",
    "ld": "binutils",
    "nm": "binutils",
    "objcopy": "binutils",
    "objdump": "binutils",
}


class BuildError(Exception):
    """A failure whose text gives the user its cause and the way out."""


def say(message):
    print(f"build-payload: {message}", file=sys.stderr, flush=True)


def require_tools(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        packages = sorted({DEBIAN_PACKAGE_OF_TOOL.get(tool, tool) for tool in missing})
        raise BuildError(f"cannot find {', '.join(missing)}. "
                         f"On Debian, run: apt-get install {' '.join(packages)}")


def run(command, failure=None, log=None, **options):
    """Run a tool and return what it printed, or append that to the file `log`.

    `failure` is the message for the user if the tool fails.
    """
    # Tools inherit our cache locks, so that one that outlives us keeps others out.
    options.update(stdin=subprocess.DEVNULL, close_fds=False, check=False)
    failure = failure or f"{command[0]} failed."
    if log:
        with open(log, "ab") as stream:
            result = subprocess.run(command, stdout=stream, stderr=stream, **options)
        details = f" The log is {log}"
    else:
        result = subprocess.run(command, capture_output=True, errors="replace", **options)
        details = "\n" + result.stderr.rstrip()
    if result.returncode != 0:
        raise BuildError(failure + details)
    return result.stdout
