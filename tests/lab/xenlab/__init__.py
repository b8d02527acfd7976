# SPDX-License-Identifier: GPL-2.0-or-later
"""Real Xen under QEMU's software emulation. docs/lab.md is the manual."""
