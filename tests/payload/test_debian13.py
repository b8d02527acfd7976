# SPDX-License-Identifier: GPL-2.0-or-later
"""The real sampler for Xen 4.20, built as on Debian 13. The lab needs the same rebuild of Xen."""

import tempfile
import unittest
from pathlib import Path

from support import CHECKOUT, NAMES_FOR_UNWINDING, output_of

from builder import cache
from xenlab import suite

PACKAGE = "xen-hypervisor-4.20-amd64"


class Xen420(unittest.TestCase):
    def build(self, *arguments):
        out = self.enterContext(tempfile.TemporaryDirectory())
        return Path(output_of(*suite.command("trixie", CHECKOUT / "hypervisor/build-payload",
                                             "-o", out, *arguments)).strip())

    def test_gz_and_efi_each_get_a_payload_and_frames(self):
        for_gz = self.build("--package", PACKAGE)
        # This one carries its debug information, which no rebuild in another folder can match.
        for_efi = self.build("--xen", next((cache.root() / "package" / PACKAGE).glob("boot/*.efi")))
        self.assertNotEqual(for_gz.name, for_efi.name)
        for payload in for_gz, for_efi:
            self.assertIn("per_cpu__irq_regs", output_of("nm", "--undefined-only", payload))
            names = output_of("nm", "--just-symbols", payload.with_suffix(".frames")).split()
            self.assertLessEqual(NAMES_FOR_UNWINDING, set(names))
