# SPDX-License-Identifier: GPL-2.0-or-later
"""The root file system of dom0, or of Linux alone under --no-xen."""

import os
import shlex
import sys
from pathlib import Path

from . import debian, guests
from .host import CHECKOUT, LAB_DIR, run
from .initramfs import Initramfs

HOST_LIBRARIES = Path("/lib/x86_64-linux-gnu")
XEN_TOOLS = ["xl", "xenstored", "xenconsoled", "xen-init-dom0", "xen-livepatch", "xentop", "xenctx",
             "xen-hptool"]
XENSTORE_VERBS = ["chmod", "exists", "list", "ls", "read", "rm", "watch", "write"]


def _userland(files):
    """What dom0 and the guests have in common."""
    archive = Initramfs()
    for folder in ("/dev", "/files", "/proc", "/run", "/sys", "/tmp"):
        archive.add_folder(folder)
    busybox = debian.busybox()
    archive.add_program("/bin/busybox", busybox)
    for applet in run(busybox, "--list-full").split():
        archive.add_link(f"/{applet}", "/bin/busybox")
    # glibc loads libgcc_s only when a thread exits, so ldd does not list it.
    for library in ("libm.so.6", "libgcc_s.so.1"):
        archive.add_file(HOST_LIBRARIES / library, HOST_LIBRARIES / library)
    archive.add_text("/etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    archive.add_text("/etc/group", "root:x:0:\nnogroup:x:65534:\n")
    archive.add_file("/lab/start.sh", LAB_DIR / "guest/start.sh")
    if files:
        archive.add_tree("/files", files)
    return archive


def _add_xen(archive):
    xen = debian.xen()
    archive.add_tree("/boot", xen / "boot")
    tools = xen / f"usr/lib/xen-{debian.XEN_SERIES}/bin"
    for tool in XEN_TOOLS:
        archive.add_program(f"/usr/sbin/{tool}", tools / tool)
    archive.add_program(f"/{tools.relative_to(xen)}/libxl-save-helper", tools / "libxl-save-helper")
    archive.add_program("/usr/sbin/xenhypfs", xen / "usr/sbin/xenhypfs")
    archive.add_program("/usr/bin/xenstore", xen / "usr/bin/xenstore")
    for verb in XENSTORE_VERBS:
        archive.add_link(f"/usr/bin/xenstore-{verb}", "xenstore")
    archive.add_text("/etc/xen/xl.conf", "")


def _add_device_model(archive):
    archive.add_program(f"/{debian.DEVICE_MODEL}", debian.device_model())
    hvmloader = f"usr/lib/xen-{debian.XEN_SERIES}/boot/hvmloader"
    archive.add_file(f"/{hvmloader}", debian.xen() / hvmloader)
    seabios, qemu_data = debian.bios_folders()
    archive.add_file("/usr/share/seabios/bios-256k.bin", seabios / "bios-256k.bin")
    archive.add_file("/usr/share/qemu/keymaps/en-us", qemu_data / "keymaps/en-us")


def _add_modules(archive, series, names):
    modules = debian.kernel(series).modules(names)
    for module in modules:
        archive.add_file(f"/lib/modules/{module.name}", module)
    archive.add_text("/lab/modules", "".join(f"{module.name}\n" for module in modules))


def _add_domprof(archive, efi, work):
    tree = work / "installed"
    run("make", f"-j{os.cpu_count()}", "install", f"DESTDIR={tree}", "prefix=/usr", cwd=CHECKOUT)
    payloads = tree / "var/lib/domprof/payloads"
    payloads.mkdir(parents=True, exist_ok=True)
    image = debian.xen() / debian.XEN_IMAGE
    run(CHECKOUT / "hypervisor/build-payload", "--xen", f"{image}.{'efi' if efi else 'gz'}",
        "--config", f"{image}.config", "-o", payloads, stderr=sys.stderr)
    archive.add_tree("/", tree)


def _add_dom0(archive, options, userland, work):
    _add_xen(archive)
    _add_modules(archive, debian.DOM0_KERNEL, debian.DOM0_MODULES)
    if not options.bare:
        _add_domprof(archive, options.efi, work)
    specs = options.guest + options.later_guest
    if any(spec.type == "hvm" for spec in specs):
        _add_device_model(archive)
    if options.guest_files:
        userland.add_tree("/guest-files", options.guest_files)
    guests.add_boot_files(archive, specs, userland, work)
    archive.add_file("/init", LAB_DIR / "dom0/init")
    for script in ("lab-guest", "lab-peek"):
        archive.add_file(f"/usr/bin/{script}", LAB_DIR / "dom0" / script)
    for script in ("session", "spec.sh"):
        archive.add_file(f"/lab/{script}", LAB_DIR / "dom0" / script)
    archive.add_text("/lab/guests", shlex.join(spec.text for spec in options.guest))


def build(options, work):
    """Write the initramfs into work, and return its path."""
    userland = _userland(options.files)
    archive = Initramfs()
    archive.add_all(userland)
    if options.no_xen:
        _add_modules(archive, options.no_xen, debian.PORT_MODULES)
        archive.add_file("/init", LAB_DIR / "xenlab/no-xen-init")
    else:
        _add_dom0(archive, options, userland, work)
    archive.add_text("/lab/command", shlex.join(options.command))
    if options.out:
        archive.add_text("/lab/send-out", "")
    return archive.write(work / "dom0.cpio")
