# SPDX-License-Identifier: GPL-2.0-or-later
"""What the builder's tests share: Debian's Xen, and an installed builder with a small sampler."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
sys.dont_write_bytecode = True
sys.path.insert(0, str(CHECKOUT / "hypervisor"))
sys.path.append(str(CHECKOUT / "tests/lab"))

from builder import debian

PACKAGE = "xen-hypervisor-4.17-amd64"

# What agent/xen-frames.c looks for.
NAMES_FOR_UNWINDING = {"_stext", "_etext", "cpu_info_size", "sampler_text", "sampler_text_end",
                       "idle_loop", "create_bounce_frame", "clear_page_sse2", "__x86_return_thunk"}

PROLOGUE = """\
#include <xen/lib.h>
#include <xen/livepatch.h>
#include <xen/livepatch_payload.h>
#include <xen/sched.h>
"""


@functools.cache
def shipped(suffix):
    """The path of the package's ".gz", ".efi" or ".config"."""
    return debian.packaged_image(PACKAGE).with_suffix(suffix)


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def load_hook(body, declarations=""):
    return (f"{PROLOGUE}{declarations}\n"
            f"static void cf_check load(void) {{ {body} }}\nLIVEPATCH_LOAD_HOOK(load);\n")


class BuilderTest(unittest.TestCase):
    """Runs the builder as it is installed: through a symlink, beside a sampler's source."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"
        self.share = self.folder / "share"
        self.sampler = self.share / "hypervisor"
        shutil.copytree(CHECKOUT / "hypervisor/builder", self.sampler / "builder",
                        ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(CHECKOUT / "hypervisor/build-payload", self.sampler)
        (self.share / "include").mkdir()
        self.program = self.folder / "build-payload"
        self.program.symlink_to(self.sampler / "build-payload")
        self.write("main.c", load_hook('printk("hello\\n");'))

    def write(self, name, text):
        (self.sampler / name).write_text(text)

    def run_builder(self, *arguments, **environment):
        inherited = {name: value for name, value in os.environ.items()
                     if name != "PYTHONDONTWRITEBYTECODE"}
        return subprocess.run([sys.executable, self.program, "-o", self.out, *arguments],
                              env=inherited | environment, capture_output=True, text=True,
                              check=False)

    def build(self, *arguments):
        """Returns the path of the payload."""
        result = self.run_builder(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return Path(result.stdout.strip())

    def assert_refused(self, pattern, *arguments, **environment):
        result = self.run_builder(*arguments, **environment)
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertRegex(result.stderr, pattern)
        self.assertNotIn("Traceback", result.stderr)
        self.assertEqual(list(self.out.glob("*")), [])
