# SPDX-License-Identifier: GPL-2.0-only
"""Finds the running hypervisor's image, and an image's config."""

import re
from pathlib import Path

from .image import Image
from .system import BuildError


def running_image(sysfs=Path("/sys/hypervisor"), boot=Path("/boot")):
    if not (sysfs / "properties").is_dir():
        raise BuildError("this machine is not running under Xen. Run this in dom0, or name "
                         "the hypervisor to build for with --xen or --package.")
    try:
        build_id = (sysfs / "properties/buildid").read_bytes()  # Raw bytes, not hex.
    except OSError:
        build_id = b""
    if build_id in (b"", b"<denied>"):
        raise BuildError(f"Xen does not tell its build-id in {sysfs}/properties/buildid. "
                         "Run this in dom0, or name the hypervisor's image with --xen.")

    # The EFI partition may hold the only copy; it comes last, having no config beside it.
    for path in sorted(boot.glob("xen*")) + sorted(boot.glob("efi/EFI/*/xen*")):
        try:
            image = Image(path)
        except BuildError:
            continue
        if image.build_id == build_id:
            return image
    raise BuildError(f"no readable image in {boot} has the running Xen's build-id "
                     f"{build_id.hex()}. If Xen was upgraded since the last boot, reboot; "
                     "or name the image that was booted with --xen.")


def config_beside(image):
    """xen-4.17.config for xen-4.17.gz, or else the only Xen config in the image's folder."""
    path = image.path.resolve()
    namesake = path.with_name(re.sub(r"\.(gz|efi|elf)$", "", path.name) + ".config")
    found = [namesake] if namesake.exists() else list(path.parent.glob("xen*.config"))
    if len(found) != 1:
        raise BuildError(f"cannot find the config of {image.path}: there is no {namesake}. "
                         "Name it with --config.")
    return found[0]
