# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests: their specs, and the files that dom0's lab-guest starts them from."""

import dataclasses
import subprocess
import tarfile
from pathlib import Path

from . import debian
from .host import LAB_DIR, run
from .initramfs import Initramfs

# lab-guest writes each guest's kernel arguments over this, in its own copy of the GRUB image.
GRUB_ARGUMENTS_SLOT = "@arguments@".ljust(1024)
GRUB_SCRIPT = f"linux (memdisk)/vmlinuz {GRUB_ARGUMENTS_SLOT}\ninitrd (memdisk)/initrd\nboot\n"


@dataclasses.dataclass(frozen=True)
class Spec:
    text: str
    name: str
    kernel: str
    run: str


def parse_spec(text):
    """Raise ValueError for a bad spec. The parser is the one that dom0 uses."""
    script = '. "$0" && parse_spec "$1" && printf "%s\\0%s\\0%s" "$name" "$kernel" "$run"'
    result = subprocess.run(["sh", "-c", script, LAB_DIR / "dom0/spec.sh", text],
                            capture_output=True, text=True, check=False)
    if result.returncode:
        raise ValueError(result.stderr.strip())
    return Spec(text, *result.stdout.split("\0"))


def _own_kernel(path):
    is_bzimage = path.read_bytes()[0x202:0x206] == b"HdrS"
    return debian.Kernel(path, path if is_bzimage else None)


def _initrd(kernel, userland, path):
    archive = Initramfs()
    archive.add_all(userland)
    archive.add_file("/init", LAB_DIR / "guest/init")
    archive.add_folder("/lib/modules")
    for module in kernel.modules(debian.GUEST_MODULES):
        archive.add_file(f"/lib/modules/{module.name}", module)
    return archive.write(path)


def _grub_image(vmlinuz, initrd, folder):
    """A PVH guest gets KASLR only from the decompressor in vmlinuz, so it needs a boot loader."""
    with tarfile.open(folder / "memdisk", "w", format=tarfile.USTAR_FORMAT) as memdisk:
        for name, path in (("vmlinuz", vmlinuz), ("initrd", initrd)):
            member = tarfile.TarInfo(name)
            member.size = path.stat().st_size
            with open(path, "rb") as file:
                memdisk.addfile(member, file)
    (folder / "grub.cfg").write_text(GRUB_SCRIPT)
    grub = debian.grub()
    run(grub / "usr/bin/grub-mkimage", "--format=i386-xen_pvh", "--memdisk=memdisk",
        "--config=grub.cfg", "--output=grub", "--directory", grub / "usr/lib/grub/i386-xen_pvh",
        "memdisk", "tar", "linux", cwd=folder)
    return folder / "grub"


def add_kernels(dom0, specs, userland, work):
    """Give dom0 /lab/kernels/N/ for Debian's kernels and for every other that a spec names."""
    kernels = {series: debian.kernel(series) for series in debian.KERNEL_METAPACKAGES}
    for spec in specs:
        if spec.kernel not in kernels:
            kernels[spec.kernel] = _own_kernel(Path(spec.kernel).resolve())
    for number, (name, kernel) in enumerate(kernels.items()):
        folder = work / f"kernel-{number}"
        folder.mkdir()
        target = f"/lab/kernels/{number}"
        initrd = _initrd(kernel, userland, folder / "initrd")
        dom0.add_text(f"{target}/name", f"{name}\n")
        dom0.add_file(f"{target}/image", kernel.image)
        dom0.add_file(f"{target}/initrd", initrd)
        if kernel.vmlinuz:
            image = _grub_image(kernel.vmlinuz, initrd, folder)
            offset = image.read_bytes().rindex(GRUB_ARGUMENTS_SLOT.encode())
            dom0.add_file(f"{target}/grub", image)
            dom0.add_text(f"{target}/grub-slot", f"{offset} {len(GRUB_ARGUMENTS_SLOT)}\n")
