# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages of `make deb`. Their scripts run against a folder that stands for the root."""

import os
import re
import unittest

from installed import BUILD, ROOT, make, run, scratch_folder
from builder import cache, debian

PAYLOADS = "usr/lib/domprof/payloads"


def setUpModule():
    make("deb")


def package(name):
    (path,) = BUILD.glob(f"deb/{name}_*.deb")
    return path


def field(name, key):
    return run("dpkg-deb", "--field", package(name), key).strip()


class Packages(unittest.TestCase):
    def test_lintian_finds_no_error_and_no_warning(self):
        run("lintian", "--fail-on", "error,warning", *BUILD.glob("deb/*.changes"))

    def test_the_version_is_the_programs(self):
        self.assertEqual(run(BUILD / "domprof", "--version").split()[1], field("domprof", "Version"))

    def test_the_readers_need_no_xen_library(self):
        self.assertIn("libzstd", field("domprof", "Depends"))
        self.assertNotIn("xen", field("domprof", "Depends") + field("domprof", "Recommends"))
        self.assertIn("libxenmisc", field("domprof-agent", "Depends"))

    def test_the_agent_recommends_what_the_builder_needs(self):
        self.assertCountEqual(field("domprof-agent", "Recommends").split(", "),
                              (ROOT / "hypervisor/packages.txt").read_text().split())

    def test_payloads_for_both_images_are_as_the_builder_made_them(self):
        root = scratch_folder()
        run("dpkg-deb", "--extract", package("domprof-agent"), root)
        shipped = sorted((root / PAYLOADS).iterdir())
        self.assertEqual([path.suffix for path in shipped], [".frames", ".livepatch"] * 2)
        for path in shipped:
            self.assertEqual(path.read_bytes(),
                             (BUILD / "deb/source/debian/payloads" / path.name).read_bytes())

    def test_no_service_is_enabled_or_started(self):
        for name in "domprof-agent", "domprof-push":
            script = run("dpkg-deb", "--info", package(name), "postinst")
            self.assertEqual(re.findall(r"deb-systemd-invoke (\S+)", script), ["try-restart"])
            # The one `enable` renews the links of a unit that the operator has enabled.
            self.assertRegex(script, r"(?s)debian-installed .* was-enabled .* enable ")
            self.assertEqual(len(re.findall(r"deb-systemd-helper enable", script)), 1)


class AfterAnUpdate(unittest.TestCase):
    def setUp(self):
        self.root = scratch_folder()
        run("dpkg-deb", "--raw-extract", package("domprof-agent"), self.root)
        self.built = self.root / "var/lib/domprof/payloads"
        for folder in self.built, self.root / "boot":
            folder.mkdir(parents=True)

    def add_xen(self):
        """One that the package has payloads for."""
        series = run("pkg-config", "--modversion", "xencontrol").rpartition(".")[0]
        run("cp", "-aT", debian.packaged_image(f"xen-hypervisor-{series}-amd64").parent,
            self.root / "boot")

    def script(self, name, *arguments):
        variables = {"DPKG_ROOT": str(self.root), "DPKG_MAINTSCRIPT_PACKAGE": "domprof-agent",
                     "PATH": f"{self.root}/usr/bin:{os.environ['PATH']}"}
        return run(self.root / "DEBIAN" / name, *arguments, env=variables)

    def test_nothing_is_built_without_a_xen_or_for_a_shipped_one(self):
        self.assertEqual(self.script("postinst", "triggered", "/boot"), "")
        self.add_xen()
        self.assertEqual(self.script("postinst", "triggered", "/boot"), "")
        self.assertEqual(list(self.built.iterdir()), [])

    def test_another_xen_gets_payloads_and_a_bad_image_fails_nothing(self):
        self.add_xen()
        names = [path.name for path in (self.root / PAYLOADS).iterdir()]
        run("rm", "-r", self.root / PAYLOADS)
        (self.root / "boot/xen-0.gz").write_text("junk")
        (self.root / "var/cache").mkdir()
        (self.root / "var/cache/domprof").symlink_to(cache.root().parent)
        self.assertIn("run: domprof-build-payload --all", self.script("postinst", "triggered", "/boot"))
        self.assertCountEqual([path.name for path in self.built.iterdir()], names)

    def test_building_can_be_turned_off(self):
        (self.root / "boot/xen-0.gz").write_text("junk")
        settings = self.root / "etc/default/domprof"
        self.assertNotEqual(self.script("postinst", "triggered", "/boot"), "")
        settings.write_text(settings.read_text().replace("#DOMPROF_REBUILD", "DOMPROF_REBUILD"))
        self.assertEqual(self.script("postinst", "triggered", "/boot"), "")

    def test_an_older_sampler_does_not_hide_the_shipped_one(self):
        for name in "other.livepatch", *os.listdir(self.root / PAYLOADS):
            (self.built / name).write_text("old")
        self.script("postinst", "configure")
        self.assertEqual(os.listdir(self.built), ["other.livepatch"])
        self.assertEqual(list(self.root.glob("etc/systemd/system/*/*")), [])

    def test_purging_keeps_the_recordings(self):
        recording = self.root / "var/lib/domprof/recordings/domprof.data.1"
        recording.parent.mkdir()
        recording.touch()
        self.script("postrm", "purge")
        self.assertTrue(recording.exists())
        self.assertFalse(self.built.exists())
