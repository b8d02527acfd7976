# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line of tests/lab/run."""

import argparse
import signal
import tempfile
from pathlib import Path

from . import debian, dom0, guests, machine, processors, qemu_build, session, variant
from .host import LabError, say

EXIT_TIMED_OUT = 124
EXIT_LAB_FAILED = 125


def _positive(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _spec(text):
    try:
        return guests.parse_spec(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _parser():
    parser = argparse.ArgumentParser(
        prog="tests/lab/run", usage="%(prog)s [OPTION]... -- COMMAND...", allow_abbrev=False,
        description="Boot Xen under QEMU with this build installed, start the guests, run COMMAND "
                    "in dom0 and exit with its status. The manual is docs/lab.md.")
    add = parser.add_argument
    variant.add_options(parser)
    add("--files", metavar="DIR", type=Path, help="becomes /files in dom0 and in every guest")
    add("--guest-files", metavar="DIR", type=Path, help="becomes /guest-files in guests only")
    add("--out", metavar="DIR", type=Path, help="receives dom0's /out, and the logs in lab-logs/")
    add("--guest", metavar="SPEC", type=_spec, action="append", default=[],
        help="name=NAME,type=pv|pvh|hvm[,kernel=5.10|6.1|6.12|newest|PATH][,vcpus=N][,memory=MIB]"
             "[,maxmem=MIB][,programs=xz+sqlite3+python3+perf][,append=ARG]...[,run=SCRIPT]")
    add("--later-guest", metavar="SPEC", type=_spec, action="append", default=[],
        help="pack what lab-guest needs to start such a guest, without starting it")
    contents = parser.add_mutually_exclusive_group().add_argument
    contents("--bare", action="store_true", help="leave out domprof and its payload")
    contents("--install", metavar="PATH", type=Path, action="append", default=[],
             help="unpack this .deb, or copy this folder, into dom0 in place of this build")
    add("--no-boot", action="store_true", help="only fetch and build what the run needs")
    add("--timeout", metavar="SECONDS", type=_positive, default=600,
        help="limit from power-on to the end (default %(default)s)")
    add("--cpus", metavar="N", type=_positive, default=2,
        help="physical CPUs (default %(default)s)")
    add("--own-core", action="store_true", help="give the last CPU a core of this machine to itself")
    add("--numa", action="store_true", help="split CPUs and memory between two NUMA nodes")
    add("--processor", choices=processors.PROPERTIES, default=processors.DEFAULT,
        help="family, model and IBS capabilities (default %(default)s)")
    add("--cpu", metavar="MODEL", default=machine.DEFAULT_CPU,
        help="QEMU's CPU model and features (default %(default)s)")
    add("--xen-append", metavar="ARG", action="append", default=[],
        help="add to Xen's command line")
    add("--efi", action="store_true", help="boot xen.efi under OVMF")
    add("--no-xen", metavar="KERNEL", choices=debian.KERNELS,
        help="run COMMAND on one of Debian's kernels, without Xen or domprof")
    add("command", metavar="COMMAND", nargs="+", help="runs in dom0")
    return parser


def _usage_problems(options):
    specs = options.guest + options.later_guest
    if options.efi and options.variant.own_build:
        yield "--debug-xen and --built-in have no xen.efi; leave out --efi"
    if options.no_xen and (specs or options.guest_files or options.efi or options.xen_append):
        yield "guests, --efi and --xen-append need Xen; leave out --no-xen"
    folders = {"files": options.files, "guest-files": options.guest_files}
    for option, folder in folders.items():
        if folder and not folder.is_dir():
            yield f"--{option}: {folder} is not a folder"
    for path in options.install:
        if not path.exists():
            yield f"--install: there is no {path}"
    names = [spec.name for spec in options.guest]
    for spec in specs:
        if names.count(spec.name) > 1:
            yield f"two guests are named {spec.name}"
        if spec.kernel not in debian.KERNELS and not Path(spec.kernel).is_file():
            yield (f"guest {spec.name}: kernel={spec.kernel} is neither "
                   f"{', '.join(debian.KERNELS)} nor a file")
        for option, folder in folders.items():
            if spec.run.startswith(f"/{option}/"):
                script = spec.run.split()[0].removeprefix(f"/{option}/")
                if not folder or not (folder / script).exists():
                    yield f"guest {spec.name}: --{option} has no {script}"


def _exit_on_signal(number, _frame):
    raise SystemExit(128 + number)


def _run(options):
    with tempfile.TemporaryDirectory(prefix="domprof-lab-") as folder:
        work = Path(folder)
        initramfs = dom0.build(options, work)
        return 0 if options.no_boot else session.boot(options, initramfs, work)


def main():
    parser = _parser()
    options = parser.parse_args()
    options.variant = variant.Variant.of(options)
    for problem in _usage_problems(options):
        parser.error(problem)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _exit_on_signal)
    try:
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
        qemu_build.program()  # First, since it names every missing tool at once.
        try:
            return _run(options)
        except session.Stalled as stall:
            say(f"{stall}\nlab: booting once more")
            return _run(options)
    except (LabError, OSError) as error:
        say(error)
        return EXIT_TIMED_OUT if isinstance(error, session.TimedOut) else EXIT_LAB_FAILED
