# SPDX-License-Identifier: GPL-2.0-or-later
"""The emulated machine: QEMU's command line. Paths in it are relative to the work folder."""

import gzip
import os
import time
from pathlib import Path

from . import debian, hypervisor, processors, qemu_build

# QEMU's SMAP, MWAIT and RDTSCP each break Xen or a guest; docs/lab.md has the symptoms.
DEFAULT_CPU = "EPYC"
CPU_FEATURES = "+svm,+npt,-smap,-monitor,-rdtscp"
MEMORY_MIB = 4096
RAM = (range(3 << 30), range(4 << 30, 5 << 30))  # Physical addresses, around the devices' hole.
XEN_ARGUMENTS = [
    "console=com1", "com1=115200", "loglvl=all", "dom0_mem=1280M,max:1280M",
    "spec-ctrl=eager-fpu",  # Lazy FPU switching corrupts dom0 under emulation.
    "bootscrub=off",  # Scrubbing would fill the first seconds of every profile.
]
# Return thunks and zeroed allocations are slow under emulation. Guests keep both, for the tests.
DOM0_ARGUMENTS = "console=hvc0 quiet oops=panic cryptomgr.notests mitigations=off init_on_alloc=0"
NO_XEN_ARGUMENTS = "console=ttyS0 quiet oops=panic panic=-1 cryptomgr.notests nmi_watchdog=0"

CONSOLE_LOG = "console.log"
# The virtio ports that dom0/init writes to. Each lands in a file of the same name.
STDOUT, STDERR, OUT_TAR = FILE_PORTS = ("stdout", "stderr", "out.tar")
# What dom0/init, dom0/lab-peek and QEMU's two monitors are connected to.
SOCKETS = ("control", "peek", "monitor", "inspector")


def _multiboot(image, xen_arguments, initramfs, work):
    (work / "xen").write_bytes(gzip.decompress(image.gz.read_bytes()))
    return ["-kernel", "xen", "-append", xen_arguments,
            "-initrd", f"vmlinux {DOM0_ARGUMENTS},{initramfs.name}"]


def _efi(image, xen_arguments, initramfs, work):
    boot = work / "esp/EFI/BOOT"
    boot.mkdir(parents=True)
    (boot / "BOOTX64.EFI").symlink_to(image.efi)
    (boot / "BOOTX64.cfg").write_text(
        f"[global]\ndefault=lab\n[lab]\noptions={xen_arguments}\n"
        f"kernel=vmlinux {DOM0_ARGUMENTS}\nramdisk={initramfs.name}\n")
    for path in (work / "vmlinux", initramfs):
        (boot / path.name).symlink_to(path)
    return ["-bios", debian.ovmf(), "-drive", "if=none,id=esp,format=raw,readonly=on,file=fat:esp",
            "-device", "virtio-blk-pci,drive=esp,bootindex=0"]


def command(options, initramfs, work, socket_fds):
    model, _, features = options.cpu.partition(",")
    cpu = [model, CPU_FEATURES, processors.PROPERTIES[options.processor], features]
    smp = f"{options.cpus},sockets={options.cpus}" if options.numa else str(options.cpus)
    # Without ioeventfd, a port's bytes are in its file by the time that dom0's write returns.
    argv = [qemu_build.program(), "-nodefaults", "-display", "none", "-no-reboot",
            "-name", "lab,debug-threads=on",
            "-accel", "tcg,thread=multi", "-smp", smp, "-m", str(MEMORY_MIB),
            "-cpu", ",".join(filter(None, cpu)),
            "-serial", f"file:{CONSOLE_LOG}",
            "-device", "virtio-serial-pci,ioeventfd=off,max_ports=6",
            "-device", "virtserialport,chardev=control,nr=1",
            "-device", "virtserialport,chardev=peek,nr=5",
            "-mon", "chardev=monitor,mode=control", "-mon", "chardev=inspector"]
    for name, fd in socket_fds.items():
        argv += ["-chardev", f"socket,id={name},fd={fd}"]
    for number, port in enumerate(FILE_PORTS, 2):
        argv += ["-chardev", f"file,id={port},path={port}",
                 "-device", f"virtserialport,chardev={port},nr={number}"]
    for node in range(2 * options.numa):
        argv += ["-object", f"memory-backend-ram,id=node{node},size={MEMORY_MIB // 2}M",
                 "-numa", f"node,nodeid={node},memdev=node{node}"]
    for folder in debian.bios_folders():
        argv += ["-L", folder]
    kernel = debian.kernel(options.no_xen or options.variant.dom0_kernel)
    (work / "vmlinux").symlink_to(kernel.image)
    if options.no_xen:
        argv += ["-kernel", "vmlinux", "-append", NO_XEN_ARGUMENTS, "-initrd", initramfs.name]
    else:
        boot = _efi if options.efi else _multiboot
        argv += boot(hypervisor.image(options.variant), " ".join(XEN_ARGUMENTS + options.xen_append),
                     initramfs, work)
    return [os.fspath(word) for word in argv]


def give_own_core(qemu, cpu):
    """Otherwise QEMU's timers, which run on another thread, would take time from that CPU."""
    *others, own = sorted(os.sched_getaffinity(0))
    while others and qemu.poll() is None:
        names = {int(task.name): (task / "comm").read_text()
                 for task in Path(f"/proc/{qemu.pid}/task").iterdir()}
        if f"CPU {cpu}/TCG\n" in names.values():
            for tid, name in names.items():
                os.sched_setaffinity(tid, [own] if name == f"CPU {cpu}/TCG\n" else others)
            return
        time.sleep(0.1)
