# SPDX-License-Identifier: GPL-2.0-or-later
"""add-to-xen, and the real sampler against each Xen's headers. The lab links and runs the result."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import CHECKOUT, PACKAGE, output_of, shipped

from builder import debian
from builder.image import Image
from xenlab import apt, suite


class TreeTest(unittest.TestCase):
    def setUp(self):
        self.tree = Path(self.enterContext(tempfile.TemporaryDirectory()))


class Adding(TreeTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(debian.source_tree(Image(shipped(".gz"))), self.tree, dirs_exist_ok=True)

    def add(self):
        return subprocess.run([CHECKOUT / "hypervisor/add-to-xen", self.tree], capture_output=True,
                              text=True, check=False)

    def state(self):
        return {path: path.stat().st_mtime_ns for path in self.tree.rglob("*") if path.is_file()}

    def edit(self, name, old, new):
        path = self.tree / name
        path.write_text(path.read_text().replace(old, new))

    def assert_refused(self, pattern):
        before = self.state()
        result = self.add()
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, f"^add-to-xen: .*{pattern}")
        self.assertEqual(self.state(), before)

    def test_a_second_run_only_drops_a_stale_source(self):
        self.assertEqual(self.add().returncode, 0)
        before = self.state()
        self.assertIn(self.tree / "xen/arch/x86/domprof/built-in.c", before)
        (self.tree / "xen/arch/x86/domprof/stale.c").touch()
        self.assertEqual(self.add().returncode, 0)
        self.assertEqual(self.state(), before)

    def test_a_changed_declaration(self):
        self.edit("xen/common/softirq.c", "static softirq_handler ", "static void *")
        self.assert_refused("softirq.c is not as the sampler knows it")

    def test_another_version(self):
        self.edit("xen/Makefile", "XEN_SUBVERSION    = 17", "XEN_SUBVERSION    = 18")
        self.assert_refused("is Xen 4.18, and the sampler supports only")

    def test_another_folder(self):
        self.tree /= "xen"
        self.assert_refused("not a Xen source tree")


class Compiling(TreeTest):
    def check(self, codename, package):
        script = Path(__file__).with_name("compile_in_tree.py")
        result = subprocess.run(suite.command(codename, "python3", "-B", script, package, self.tree),
                                capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)

        def symbols(selection, *paths):
            return set(output_of("nm", "--just-symbols", "-g", selection, *paths).split())

        sampler = self.tree / "xen/arch/x86/domprof/sampler.o"
        self.assertTrue(sampler.with_name("payload.o").is_file())
        defined = symbols("--defined-only", sampler)
        self.assertIn("domprof_session_open", defined)
        self.assertEqual({name for name in defined if not name.startswith("domprof_")}, set())

        xens = [path for path in self.tree.glob("xen/[ac]*/**/*.o") if "domprof" not in path.parts]
        aliases = {name for name in symbols("--undefined-only", sampler) if "domprof_" in name}
        self.assertTrue(aliases)
        self.assertLessEqual(aliases, symbols("--defined-only", *xens))

    def test_oldest_xen(self):
        self.check(apt.CODENAME, PACKAGE)

    def test_newest_xen_and_compiler_that_debian_has(self):
        self.check("sid", suite.newest_xen_package("sid"))
