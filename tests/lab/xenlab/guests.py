# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests: their specs, and the files that dom0's lab-guest starts them from."""

import dataclasses
import subprocess
from pathlib import Path

from . import debian, grub, programs
from .host import LAB_DIR, LabError

DEFAULT_KERNEL = "6.1"  # As in dom0/spec.sh.
GRUB_IMAGES = {"pvh": grub.pvh_image, "hvm": grub.bios_disk}


@dataclasses.dataclass(frozen=True)
class Spec:
    text: str
    name: str
    type: str
    kernel: str
    programs: str
    run: str


def parse_spec(text):
    """Raise ValueError for a bad spec. The parser is the one that dom0 uses."""
    script = ('. "$0" && parse_spec "$1" && '
              'printf "%s\\0" "$name" "$type" "$kernel" "$programs" "$run"')
    result = subprocess.run(["sh", "-c", script, LAB_DIR / "dom0/spec.sh", text],
                            capture_output=True, text=True, check=False)
    if result.returncode:
        raise ValueError(result.stderr.strip())
    return Spec(text, *result.stdout.split("\0")[:-1])


def _kernel(name):
    if name in debian.KERNELS:
        return debian.kernel(name)
    path = Path(name).resolve()
    is_bzimage = path.read_bytes()[0x202:0x206] == b"HdrS"
    return debian.Kernel(path, path if is_bzimage else None)


def _initrd(kernel, program_names, userland, path):
    archive = userland.copy()
    archive.add_file("/init", LAB_DIR / "guest/init")
    programs.add(archive, program_names)
    archive.add_folder("/lib/modules")
    for module in kernel.modules(debian.GUEST_MODULES):
        archive.add_file(f"/lib/modules/{module.name}", module)
    return archive.write(path)


def _add_type(dom0, target, guest_type, kernel, initrd):
    if guest_type in GRUB_IMAGES and kernel.vmlinuz:
        image = GRUB_IMAGES[guest_type](kernel.vmlinuz, initrd, initrd.parent)
        offset = image.read_bytes().rindex(grub.ARGUMENTS_SLOT.encode())
        dom0.add_file(f"{target}/{guest_type}", image)
        dom0.add_text(f"{target}/{guest_type}-slot", f"{offset} {len(grub.ARGUMENTS_SLOT)}\n")
    elif guest_type == "hvm":
        raise LabError(f"{kernel.image} is not a bzImage, which type=hvm needs")
    else:
        dom0.add_file(f"{target}/{guest_type}", kernel.image)
        dom0.add_file(f"{target}/initrd", initrd)


def add_boot_files(dom0, specs, userland, work):
    """Give dom0 /lab/boot/N/ for each kernel and set of programs, with an image for each type.

    Every megabyte slows dom0's boot, so beyond the default it gets only what the specs ask for.
    """
    types = {(DEFAULT_KERNEL, ""): {"pv", "pvh"}}
    for spec in specs:
        types.setdefault((spec.kernel, spec.programs), set()).add(spec.type)
    for number, ((kernel_name, program_names), wanted) in enumerate(types.items()):
        folder = work / f"boot-{number}"
        folder.mkdir()
        target = f"/lab/boot/{number}"
        kernel = _kernel(kernel_name)
        initrd = _initrd(kernel, program_names.split(), userland, folder / "initrd")
        dom0.add_text(f"{target}/name", f"{kernel_name},{program_names}\n")
        for guest_type in sorted(wanted):
            _add_type(dom0, target, guest_type, kernel, initrd)
