# SPDX-License-Identifier: GPL-2.0-or-later
"""How the builder finds its inputs, and what it says about bad ones."""

import gzip
import shutil

from support import BuilderTest, shipped

from builder import debian, host
from builder.image import Image
from builder.system import BuildError


class RunningXen(BuilderTest):
    def setUp(self):
        super().setUp()
        self.boot = shutil.copytree(shipped(".gz").parent, self.folder / "boot")
        self.sysfs = self.folder / "hypervisor"

    def find(self, build_id):
        (self.sysfs / "properties").mkdir(parents=True, exist_ok=True)
        (self.sysfs / "properties/buildid").write_bytes(build_id)
        return host.running_image(self.sysfs, self.boot)

    def test_image_and_config_are_found_by_build_id(self):
        (self.boot / "xen-0-damaged.gz").write_bytes(b"\x1f\x8b")
        for suffix in (".gz", ".efi"):
            image = self.find(Image(shipped(suffix)).build_id)
            self.assertEqual(image.path, self.boot / shipped(suffix).name)
            self.assertEqual(host.config_beside(image).name, shipped(".config").name)

    def test_no_xen(self):
        with self.assertRaisesRegex(BuildError, "not running under Xen"):
            host.running_image(self.sysfs, self.boot)

    def test_hidden_build_id(self):
        with self.assertRaisesRegex(BuildError, "does not tell its build-id"):
            self.find(b"<denied>")

    def test_image_replaced_since_boot(self):
        with self.assertRaisesRegex(BuildError, "build-id 0123.*reboot"):
            self.find(b"\x01\x23")


class BadInput(BuilderTest):
    def refuse_image(self, pattern, data):
        path = self.folder / "xen"
        path.write_bytes(data)
        self.assert_refused(pattern, "--xen", path, "--config", shipped(".config"))

    def changed_elf(self, old, new):
        data = gzip.decompress(shipped(".gz").read_bytes())
        self.assertIn(old, data)
        return data.replace(old, new)

    def test_usage(self):
        for arguments in (["--nonsense"], ["--package", "../x"], ["--xen", "a", "--package", "bb"]):
            self.assertEqual(self.run_builder(*arguments).returncode, 2)

    def test_missing_image(self):
        self.assert_refused("cannot read the Xen image", "--xen", self.folder / "absent")

    def test_files_that_are_no_xen(self):
        gz, efi = shipped(".gz").read_bytes(), shipped(".efi").read_bytes()
        with open(shutil.which("true"), "rb") as program:
            for data in (b"", b"MZ", gz[:9999], gzip.decompress(gz)[:9999], efi[:9999],
                         program.read()):
                self.refuse_image("not a usable x86 Xen image", data)

    def test_other_xen_version(self):
        image = Image(shipped(".gz"))
        offset = image.offset_of["xen_minor_version"]
        code = image.memory[offset:offset + 32]
        self.refuse_image("is Xen 4.21, and the sampler supports only Xen 4.17 and 4.20",
                          self.changed_elf(code, code.replace(b"\xb8\x11", b"\xb8\x15")))

    def test_built_in_frames_for_a_xen_without_the_sampler(self):
        self.assert_refused("without CONFIG_DOMPROF", "--built-in", shipped(".gz"))

    def test_image_without_a_debian_version(self):
        version = Image(shipped(".gz")).returned_string("xen_compile_system_version").encode()
        self.refuse_image("not from a Debian package.*--source",
                          self.changed_elf(version, bytes(len(version))))

    def test_source_that_apt_cannot_fetch(self):
        apt_conf = self.folder / "apt.conf"
        apt_conf.write_text(f'Dir::Etc "{self.folder}";\n')
        self.assert_refused("apt cannot fetch the source of Xen 4.17.*--source",
                            "--xen", shipped(".gz"), APT_CONFIG=str(apt_conf),
                            DOMPROF_CACHE=str(self.folder / "cache"))

    def test_no_config_beside_the_image(self):
        self.assert_refused("--config", "--xen", shutil.copy(shipped(".gz"), self.folder))

    def test_config_without_live_patching(self):
        config = self.folder / "config"
        config.write_text(shipped(".config").read_text().replace("CONFIG_LIVEPATCH=y", ""))
        self.assert_refused("lacks CONFIG_LIVEPATCH", "--xen", shipped(".gz"), "--config", config)

    def test_folder_that_is_no_source_tree(self):
        self.assert_refused("not a Xen source tree",
                            "--xen", shipped(".gz"), "--source", self.folder)

    def test_xen_that_unloads_without_an_rcu_barrier(self):
        (self.folder / "xen/common").mkdir(parents=True)
        (self.folder / "Config.mk").touch()
        (self.folder / "xen/Makefile").touch()
        (self.folder / "xen/common/livepatch.c").write_text(
            "static void free_payload(struct payload *data)\n{\n}\n rcu_barrier();")
        self.assert_refused("without waiting for RCU",
                            "--xen", shipped(".gz"), "--source", self.folder)

    def test_missing_tools(self):
        self.assert_refused("apt-get install binutils gcc",
                            "--xen", shipped(".gz"), PATH=str(self.folder))

    def test_unwritable_output(self):
        self.assert_refused("cannot write in", "--xen", shipped(".gz"), "-o", self.program / "out")

    def test_unwritable_cache(self):
        self.assert_refused("DOMPROF_CACHE", "--xen", shipped(".gz"),
                            DOMPROF_CACHE=str(self.program))


class AptSources(BuilderTest):
    def test_one_line_entries(self):
        text = ("deb cdrom:[Debian]/ bookworm main\n"
                "#deb file:/old bookworm main\n"
                "deb [signed-by=/key arch=amd64] file:/repo bookworm-security main\n"
                "deb-src file:/mirror bookworm main\n"
                "deb file:/vendor nodistro main\n")
        self.assertEqual(debian.retype_sources(text, False, "deb-src", "bookworm"),
                         "deb-src [signed-by=/key arch=amd64] file:/repo bookworm-security main\n")

    def test_stanzas(self):
        rest = "URIs: file:/mirror\nSuites: sid bookworm\nComponents: main\nSigned-By: /key\n\n"
        text = f"Types: deb\n# a note\n{rest}Types: deb\nURIs: file:/vendor\nSuites: nodistro\n"
        self.assertEqual(debian.retype_sources(text, True, "deb-src", "bookworm"),
                         f"Types: deb-src\n{rest}")
