# SPDX-License-Identifier: GPL-2.0-or-later
"""The root file system of dom0, or of Linux alone under --no-xen."""

import os
import shlex
from pathlib import Path

from . import debian, guests, hypervisor, libraries, suite
from .host import CHECKOUT, LAB_DIR, run
from .initramfs import Initramfs

XEN_TOOLS = ["xl", "xenstored", "xenconsoled", "xen-init-dom0", "xen-livepatch", "xentop", "xenctx",
             "xen-hptool"]
XENSTORE_VERBS = ["chmod", "exists", "list", "ls", "read", "rm", "watch", "write"]


def _userland(files, shared_libraries):
    """What dom0 and the guests have in common."""
    archive = Initramfs(shared_libraries)
    for folder in ("/dev", "/files", "/proc", "/run", "/sys", "/tmp"):
        archive.add_folder(folder)
    busybox = debian.busybox()
    archive.add_program("/bin/busybox", busybox)
    for applet in run(busybox, "--list-full").split():
        archive.add_link(f"/{applet}", "/bin/busybox")
    # glibc loads libgcc_s only when a thread exits, so the loader does not list it.
    for library in ("libm.so.6", "libgcc_s.so.1"):
        archive.add_file(libraries.FOLDER / library, shared_libraries.find(library))
    archive.add_text("/etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    archive.add_text("/etc/group", "root:x:0:\nnogroup:x:65534:\n")
    archive.add_file("/lab/start.sh", LAB_DIR / "guest/start.sh")
    if files:
        archive.add_tree("/files", files)
    return archive


def _add_xen(archive, variant):
    image = hypervisor.image(variant)
    for path in filter(None, (image.gz, image.config, image.efi)):
        archive.add_file(f"/boot/xen-{variant.xen}-amd64{path.suffix}", path)
    xen = debian.xen(variant)
    tools = xen / f"usr/lib/xen-{variant.xen}/bin"
    for tool in XEN_TOOLS:
        archive.add_program(f"/usr/sbin/{tool}", tools / tool)
    archive.add_program(f"/{tools.relative_to(xen)}/libxl-save-helper", tools / "libxl-save-helper")
    archive.add_program("/usr/sbin/xenhypfs", xen / "usr/sbin/xenhypfs")
    archive.add_program("/usr/bin/xenstore", xen / "usr/bin/xenstore")
    for verb in XENSTORE_VERBS:
        archive.add_link(f"/usr/bin/xenstore-{verb}", "xenstore")
    archive.add_text("/etc/xen/xl.conf", "")


def _add_device_model(archive, variant):
    archive.add_program(f"/{debian.DEVICE_MODEL}",
                        debian.device_model(variant) / debian.DEVICE_MODEL)
    hvmloader = f"usr/lib/xen-{variant.xen}/boot/hvmloader"
    archive.add_file(f"/{hvmloader}", debian.xen(variant) / hvmloader)
    seabios, qemu_data = debian.bios_folders()
    archive.add_file("/usr/share/seabios/bios-256k.bin", seabios / "bios-256k.bin")
    archive.add_file("/usr/share/qemu/keymaps/en-us", qemu_data / "keymaps/en-us")


def _add_modules(archive, series, names):
    modules = debian.kernel(series).modules(names)
    for module in modules:
        archive.add_file(f"/lib/modules/{module.name}", module)
    archive.add_text("/lab/modules", "".join(f"{module.name}\n" for module in modules))


def _add_domprof(archive, variant, efi, work):
    tree = work / "installed"
    build_folder = variant.build_folder(Path(os.environ.get("BUILD", "build")))
    run(*suite.command(variant.codename, "make", f"-j{os.cpu_count()}", f"BUILD={build_folder}",
                       "install", f"DESTDIR={tree}", "prefix=/usr"), cwd=CHECKOUT)
    hypervisor.install_payload(variant, efi, tree / "var/lib/domprof/payloads")
    archive.add_tree("/", tree)


def _add_installed(archive, paths, work):
    """Packages are only unpacked: dom0 has no dpkg to run their scripts."""
    for number, path in enumerate(paths):
        tree = path if path.is_dir() else work / f"package-{number}"
        if not path.is_dir():
            run("dpkg-deb", "--extract", path, tree)
        archive.add_tree("/", tree)


def _has_hvm(options):
    return any(spec.type == "hvm" for spec in options.guest + options.later_guest)


def _add_dom0(archive, options, userland, work):
    variant = options.variant
    _add_xen(archive, variant)
    _add_modules(archive, variant.dom0_kernel, debian.DOM0_MODULES)
    if options.install:
        _add_installed(archive, options.install, work)
    elif not options.bare:
        _add_domprof(archive, variant, options.efi, work)
    if _has_hvm(options):
        _add_device_model(archive, variant)
    if options.guest_files:
        userland.add_tree("/guest-files", options.guest_files)
    guests.add_boot_files(archive, options.guest + options.later_guest, userland, work)
    archive.add_file("/init", LAB_DIR / "dom0/init")
    for script in ("lab-guest", "lab-peek"):
        archive.add_file(f"/usr/bin/{script}", LAB_DIR / "dom0" / script)
    for script in ("session", "spec.sh"):
        archive.add_file(f"/lab/{script}", LAB_DIR / "dom0" / script)
    archive.add_text("/lab/guests", shlex.join(spec.text for spec in options.guest))


def build(options, work):
    """Write the initramfs into work, and return its path."""
    userland = _userland(options.files, debian.libraries(options.variant, _has_hvm(options)))
    archive = userland.copy()
    if options.no_xen:
        _add_modules(archive, options.no_xen, debian.PORT_MODULES)
        archive.add_file("/init", LAB_DIR / "xenlab/no-xen-init")
    else:
        _add_dom0(archive, options, userland, work)
    archive.add_text("/lab/command", shlex.join(options.command))
    if options.out:
        archive.add_text("/lab/send-out", "")
    return archive.write(work / "dom0.cpio")
