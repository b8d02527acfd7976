# SPDX-License-Identifier: GPL-2.0-or-later
"""Images that boot a bzImage through GRUB. Only the decompressor in it gives a guest KASLR."""

import tarfile

from . import debian
from .host import run

# lab-guest writes each guest's kernel arguments over this, in its own copy of the image.
ARGUMENTS_SLOT = "@arguments@".ljust(1024)
SECTOR_BYTES = 512
SCRIPT_SECTOR = 512  # After GRUB itself.
SCRIPT_SECTORS = 4


def _script(vmlinuz, initrd):
    return f"linux {vmlinuz} {ARGUMENTS_SLOT}\ninitrd {initrd}\nboot\n"


def _make_image(platform_folder, script, folder, *arguments):
    (folder / "grub.cfg").write_text(script)
    run(debian.grub() / "usr/bin/grub-mkimage", f"--format={platform_folder.name}",
        "--config=grub.cfg", f"--output={platform_folder.name}", "--directory", platform_folder,
        *arguments, "linux", cwd=folder)
    return folder / platform_folder.name


def pvh_image(vmlinuz, initrd, folder):
    with tarfile.open(folder / "memdisk", "w", format=tarfile.USTAR_FORMAT) as memdisk:
        for name, path in (("vmlinuz", vmlinuz), ("initrd", initrd)):
            member = tarfile.TarInfo(name)
            member.size = path.stat().st_size
            with open(path, "rb") as file:
                memdisk.addfile(member, file)
    return _make_image(debian.grub() / "usr/lib/grub/i386-xen_pvh",
                       _script("(memdisk)/vmlinuz", "(memdisk)/initrd"), folder,
                       "--memdisk=memdisk", "memdisk", "tar")


def _append_sectors(disk, path):
    """Return GRUB's name for the sectors that now hold the file."""
    data = path.read_bytes()
    first = disk.tell() // SECTOR_BYTES
    disk.write(data + bytes(-len(data) % SECTOR_BYTES))
    return f"(hd0){first}+{disk.tell() // SECTOR_BYTES - first}"


def bios_disk(vmlinuz, initrd, folder):
    """A disk without a file system. The script is apart from GRUB, whose image is compressed."""
    platform_folder = debian.grub_for_bios() / "usr/lib/grub/i386-pc"
    core = _make_image(platform_folder, f"source (hd0){SCRIPT_SECTOR}+{SCRIPT_SECTORS}\n", folder,
                       "--prefix=(hd0)", "biosdisk", "configfile")
    with open(folder / "disk", "wb") as disk:
        _append_sectors(disk, platform_folder / "boot.img")
        _append_sectors(disk, core)
        disk.seek((SCRIPT_SECTOR + SCRIPT_SECTORS) * SECTOR_BYTES)
        script = _script(_append_sectors(disk, vmlinuz), _append_sectors(disk, initrd))
        disk.seek(SCRIPT_SECTOR * SECTOR_BYTES)
        disk.write(script.ljust(SCRIPT_SECTORS * SECTOR_BYTES).encode())
    return folder / "disk"
