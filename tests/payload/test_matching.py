# SPDX-License-Identifier: GPL-2.0-or-later
"""A source tree or config is trusted only if it rebuilds to the shipped image.

Each wrong tree costs one build of Xen, which the cache keeps.
"""

import gzip
import shutil

from support import BuilderTest, shipped

from builder import debian
from builder.image import Image


def replace_once(path, old, new):
    before, after = path.read_text().split(old)
    path.write_text(before + new + after)


class Matching(BuilderTest):
    def copy_of_source(self):
        return shutil.copytree(debian.source_tree(Image(shipped(".gz"))), self.folder / "tree")

    def test_named_tree_is_accepted_and_left_alone(self):
        tree = self.copy_of_source()

        def state():
            return {path: path.stat().st_mtime_ns for path in tree.rglob("*")}

        before = state()
        self.assertTrue(self.build("--xen", shipped(".gz"), "--source", tree).is_file())
        self.assertEqual(state(), before)

    def test_two_swapped_fields_are_refused(self):
        # Neither the struct nor any instruction changes size, so no symbol moves.
        tree = self.copy_of_source()
        header = tree / "xen/include/xen/sched.h"
        first, second = "    int              vcpu_id;\n", "    int              processor;\n"
        replace_once(header, f"{first}\n{second}", f"{second}\n{first}")
        for suffix in (".gz", ".efi"):
            self.assert_refused("do not match", "--xen", shipped(suffix), "--source", tree)

    def test_one_changed_option_is_refused(self):
        config = self.folder / "config"
        shutil.copy(shipped(".config"), config)
        replace_once(config, "CONFIG_NR_CPUS=256", "CONFIG_NR_CPUS=128")
        self.assert_refused("do not match", "--xen", shipped(".gz"), "--config", config)

    def test_one_changed_byte_is_located(self):
        image = Image(shipped(".gz"))
        offset = image.offset_of["do_softirq"]
        data = bytearray(gzip.decompress(shipped(".gz").read_bytes()))
        data[data.index(image.memory[offset:offset + 256]) + 5] ^= 1
        changed = self.folder / "xen.elf"
        changed.write_bytes(data)
        self.assert_refused(r"differ from it at do_softirq\+0x5,",
                            "--xen", changed, "--config", shipped(".config"))
