# SPDX-License-Identifier: GPL-2.0-or-later
"""Which Xen the lab boots, and what follows from that."""

import argparse
import dataclasses

# Each Xen comes with the libraries and the dom0 kernel of the Debian release that has it.
RELEASES = {"4.17": ("bookworm", "6.1"), "4.20": ("trixie", "6.12")}
NATIVE_XEN = "4.17"  # That of the build machine's release.


def add_options(parser):
    parser.add_argument("--xen", choices=RELEASES, default=NATIVE_XEN,
                        help="Xen's version (default %(default)s)")
    parser.add_argument("--debug-xen", action="store_true",
                        help="boot a debug build of Xen, with its assertions on")
    parser.add_argument("--built-in", action="store_true",
                        help="boot a Xen built with CONFIG_DOMPROF, and install no payload")


@dataclasses.dataclass(frozen=True)
class Variant:
    xen: str = NATIVE_XEN
    debug_xen: bool = False
    built_in: bool = False

    @classmethod
    def of(cls, options):
        return cls(options.xen, options.debug_xen, options.built_in)

    @classmethod
    def among(cls, arguments):
        """The variant that these options of tests/lab/run choose."""
        parser = argparse.ArgumentParser(prog="LAB_OPTIONS", allow_abbrev=False, add_help=False)
        add_options(parser)
        return cls.of(parser.parse_known_args(arguments)[0])

    @property
    def codename(self):
        return RELEASES[self.xen][0]

    @property
    def dom0_kernel(self):
        return RELEASES[self.xen][1]

    @property
    def native(self):
        return self.xen == NATIVE_XEN

    @property
    def own_build(self):
        """Whether the hypervisor is built here, as opposed to Debian's binary."""
        return self.debug_xen or self.built_in

    def build_folder(self, build):
        """Where the programs that link this Xen's libraries are built."""
        return build if self.native else build / self.codename
