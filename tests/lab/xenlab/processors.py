# SPDX-License-Identifier: GPL-2.0-or-later
"""The processors that the lab's QEMU can pose as. docs/lab-ibs.md describes the model."""


def _properties(family, model, ibs_caps):
    """QEMU derives the errata from the family and the model."""
    return f"family={family},model={model},ibs-caps={ibs_caps:#x}"


DEFAULT = "zen4"
# What each adds to QEMU's -cpu string. The instruction set stays that of the base model.
PROPERTIES = {
    "fam15": _properties(0x15, 0x60, 0x7FF),
    "zen2": _properties(0x17, 0x31, 0x3FF),
    "zen3": _properties(0x19, 0x01, 0x3FF),
    "zen4": _properties(0x19, 0x11, 0xBFF),
    "zen5": _properties(0x1A, 0x02, 0x81BFF),
    "zen6": _properties(0x1A, 0x50, 0x9FBFF),
    "nofetch": _properties(0x19, 0x21, 0x3FD),
    "ibs-off": _properties(0x19, 0x11, 0xBFF) + ",ibs-lvt-valid=off",
    "noibs": "",
}
