# SPDX-License-Identifier: GPL-2.0-or-later
"""The unmodified Debian binaries that the lab boots."""

import dataclasses
import functools
import lzma
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from . import apt, cache, suite
from .host import LabError, missing, require, run
from .libraries import Libraries

DEVICE_MODEL = "usr/libexec/xen-qemu-system-i386"
# The metapackage of each kernel, and the Debian release that has it.
KERNELS = {
    "5.10": ("linux-image-amd64", "bullseye"),
    "6.1": ("linux-image-amd64", apt.CODENAME),
    "6.12": ("linux-image-6.12-amd64", apt.CODENAME),
    "newest": ("linux-image-amd64", "sid"),
}
PORT_MODULES = ["virtio_pci", "virtio_console"]
XEN_MODULES = ["xen-privcmd", "xenfs", "xen-evtchn", "xen-gntdev", "xen-gntalloc"]
DOM0_MODULES = XEN_MODULES + PORT_MODULES
GUEST_MODULES = XEN_MODULES + ["dummy", "wp512", "tcrypt", "af_alg", "algif_hash"]


@dataclasses.dataclass(frozen=True)
class Kernel:
    image: Path  # What Xen's domain builder loads.
    vmlinuz: Path | None = None  # What GRUB loads.
    module_dir: Path | None = None

    def modules(self, names):
        """The files of these modules and of those they need, in loading order."""
        return _module_closure(names, self.module_dir) if self.module_dir else []


def _unpacked(name, *packages):
    return cache.entry(name, packages, lambda folder: apt.unpack(packages, folder))


def busybox():
    return _unpacked("busybox", "busybox") / "bin/busybox"


def grub():
    return _unpacked("grub", "grub-common", "grub-xen-bin")


def grub_for_bios():
    return _unpacked("grub-pc", "grub-pc-bin")


def bios_folders():
    share = _unpacked("bios", "seabios", "qemu-system-data") / "usr/share"
    return [share / "seabios", share / "qemu"]


def device_model(variant):
    """A root folder with DEVICE_MODEL. For another release, it has that program's libraries too."""
    if variant.native:
        return _unpacked("device-model", "qemu-system-xen")

    def fill(folder):
        packages = apt.with_dependencies(["qemu-system-xen"], variant.codename)
        apt.unpack(["qemu-system-xen", *(name for name in packages if "lib" in name)], folder,
                   variant.codename)

    return cache.entry("device-model", [suite.root(variant.codename).name], fill)


def ovmf():
    return _unpacked("ovmf", "ovmf") / "usr/share/ovmf/OVMF.fd"


def _xen_library_version(variant):
    if not variant.native:
        return suite.root(variant.codename).name
    try:
        version = run("dpkg-query", "--show", "--showformat=${Version}", "libxen-dev")
    except LabError:
        version = ""
    if not version.startswith(f"{variant.xen}."):
        raise missing(f"libxen-dev {variant.xen}")
    return version


@functools.cache
def xen(variant):
    """The hypervisor and its tools, at the version of the libraries that domprof is built with."""
    version = _xen_library_version(variant)

    def fill(folder):
        packages = [f"xen-hypervisor-{variant.xen}-amd64", f"xen-utils-{variant.xen}",
                    "xen-utils-common", "xenstore-utils"]
        if not variant.native:
            packages.append("libncurses6")  # For xentop.
        # Mirrors drop superseded versions. The newest does as well: a series keeps its ABI.
        elif version in apt.versions(packages[0]):
            packages = [f"{package}={version}" for package in packages]
        apt.unpack(packages, folder, variant.codename)

    return cache.entry("xen", [version], fill)


def libraries(variant, with_device_model):
    if variant.native:
        return Libraries()
    roots = (suite.root(variant.codename), xen(variant))
    return Libraries((*roots, device_model(variant)) if with_device_model else roots)


def _module_closure(names, folder):
    ordered = []
    for name in names:
        path = folder / f"{name}.ko"
        if path.exists():  # Otherwise this kernel has it built in.
            ordered += _module_closure(_needs(path.read_bytes()), folder) + [path]
    return list(dict.fromkeys(ordered))


def _keep_modules(names, package_root, folder):
    for name in names:
        for packed in package_root.rglob(f"{name}.ko*"):
            data = packed.read_bytes()
            data = lzma.decompress(data) if packed.suffix == ".xz" else data
            (folder / f"{name}.ko").write_bytes(data)
            _keep_modules(_needs(data), package_root, folder)


def _needs(module):
    names = re.search(rb"\0depends=([^\0]*)", module)[1].decode()
    return names.split(",") if names else []


def _vmlinux(vmlinuz):
    """The ELF image inside a bzImage; offsets are from Linux's x86 boot protocol."""
    setup_sectors = vmlinuz[0x1F1]
    offset, length = struct.unpack_from("<II", vmlinuz, 0x248)
    start = (setup_sectors + 1) * 512 + offset
    stream = vmlinuz[start:start + length - 4]  # The unpacked size follows the stream.
    if stream.startswith(b"\xfd7zXZ"):
        return lzma.decompress(stream)
    require("zstd")
    return subprocess.run(["zstd", "-dc"], input=stream, stdout=subprocess.PIPE, check=True).stdout


def kernel(series):
    modules = list(dict.fromkeys(DOM0_MODULES + GUEST_MODULES))

    def fill(folder):
        metapackage, codename = KERNELS[series]
        packages = apt.kernel_packages(metapackage, codename)
        if not packages:
            raise LabError(f"apt has no {metapackage}; enable Debian's {codename}-security suite")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            package_root = Path(scratch)
            apt.unpack(packages, package_root, codename)
            shutil.copy(next(package_root.rglob("vmlinuz*")), folder / "vmlinuz")
            _keep_modules(modules, package_root, folder)
        (folder / "vmlinux").write_bytes(_vmlinux((folder / "vmlinuz").read_bytes()))

    folder = cache.entry(f"linux-{series}", modules, fill)
    return Kernel(folder / "vmlinux", folder / "vmlinuz", folder)
