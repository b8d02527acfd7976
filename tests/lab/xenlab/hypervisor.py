# SPDX-License-Identifier: GPL-2.0-or-later
"""The Xen image that a run boots: Debian's, or one that tests/lab/build-xen makes."""

import dataclasses
import functools
import shutil
import sys
from pathlib import Path

from . import debian, suite
from .host import CHECKOUT, LAB_DIR, run


@dataclasses.dataclass(frozen=True)
class Image:
    gz: Path
    config: Path
    efi: Path | None = None
    payloads: Path | None = None  # What build-xen has made for it.


@functools.cache
def image(variant):
    if not variant.own_build:
        stem = debian.xen(variant) / f"boot/xen-{variant.xen}-amd64"
        return Image(*(Path(f"{stem}.{suffix}") for suffix in ("gz", "config", "efi")))
    flags = ["--debug"] * variant.debug_xen + ["--built-in"] * variant.built_in
    folder = Path(run(LAB_DIR / "build-xen", variant.xen, *flags, stderr=sys.stderr).strip())
    return Image(folder / "xen.gz", folder / "xen.config", payloads=folder / "payloads")


def install_payload(variant, efi, folder):
    folder.mkdir(parents=True, exist_ok=True)
    xen = image(variant)
    if xen.payloads:
        shutil.copytree(xen.payloads, folder, dirs_exist_ok=True)
    else:
        run(*suite.command(variant.codename, CHECKOUT / "hypervisor/build-payload",
                           "--xen", xen.efi if efi else xen.gz, "--config", xen.config,
                           "-o", folder), stderr=sys.stderr)
