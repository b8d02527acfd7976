# SPDX-License-Identifier: GPL-2.0-only
"""Rebuilds Xen, to prove that a source tree and config are those of a shipped image.

The dates, names and versions that Xen records about its build are read out of the shipped
image and built into ours. So nothing moves, and all but the build-id must be equal.
"""

import os
import re
import shlex
import shutil
import sys

from . import cache, source
from .image import Image
from .system import BuildError, require_tools, run, say

# The function that returns each string of include/xen/compile.h: upstream's, then Debian's.
STAMP_FUNCTIONS = {
    "XEN_CHANGESET": "xen_changeset",
    "XEN_COMPILER": "xen_compiler",
    "XEN_COMPILE_BY": "xen_compile_by",
    "XEN_COMPILE_DATE": "xen_compile_date",
    "XEN_COMPILE_DOMAIN": "xen_compile_domain",
    "XEN_COMPILE_HOST": "xen_compile_host",
    "XEN_COMPILE_TIME": "xen_compile_time",
    "XEN_EXTRAVERSION": "xen_extra_version",
    "XEN_COMPILE_SYSTEM_DISTRIBUTION": "xen_compile_system_distribution",
    "XEN_COMPILE_SYSTEM_MAINTAINER_DOMAIN": "xen_compile_system_maintainer_domain",
    "XEN_COMPILE_SYSTEM_MAINTAINER_LOCAL": "xen_compile_system_maintainer_local",
    "XEN_COMPILE_SYSTEM_VERSION": "xen_compile_system_version",
}

# Kbuild's record of how it compiled an ordinary file.
COMMAND_RECORD = "common/.softirq.o.cmd"
UNWANTED_FLAGS = ("-ffunction-sections", "-fdata-sections", "-MMD", "-MP", "-Wp,-MD", "-Wp,-MMD")
UNWANTED_FLAGS_WITH_VALUE = ("-MF", "-MQ")

# For a config without debug information: the cheapest way to a .debug_frame in xen-syms. It
# changes no code, but in xen.efi the debug sections would take up addresses.
FRAME_SETTINGS = {
    "arch/x86/arch.mk": "CFLAGS += -g1",
    "arch/x86/Makefile": "EFI_LDFLAGS += --strip-debug",
}


def _tool_version(tool):
    return run([tool, "--version"]).partition("\n")[0]


def _compiler_for(shipped):
    """Only the release of gcc that built an image makes its code, and that may not be the default."""
    release = re.search(r"\) (\d+)\.", shipped.returned_string("xen_compiler") or "")
    return f"gcc-{release[1]}" if release and shutil.which(f"gcc-{release[1]}") else "gcc"


def _c_string(text):
    return '"' + re.sub(r"[^\w .:+()-]", lambda char: f"\\{ord(char[0]):03o}", text) + '"'


def _stamps(shipped):
    return {macro: value for macro, function in STAMP_FUNCTIONS.items()
            if (value := shipped.returned_string(function)) is not None}


def _write_stamps(template, stamps):
    text = template.read_text()
    for macro, value in stamps.items():
        definition = f"#define {macro} {_c_string(value)}"
        text = re.sub(rf"(?m)^#define {macro}\s.*", definition.replace("\\", r"\\"), text)
    template.write_text(text)


def _ask_for_frames(xen):
    for name, setting in FRAME_SETTINGS.items():
        with open(xen / name, "a", encoding="ascii") as makefile:
            makefile.write(f"\n{setting}\n")


def configure(xen, config, shipped):
    """Give the fresh tree `xen` that config (bytes), and the names and dates of `shipped`."""
    (xen / ".config").write_bytes(config)
    _write_stamps(xen / "include/xen/compile.h.in", _stamps(shipped))
    if b"CONFIG_DEBUG_INFO=y" not in config.split():
        _ask_for_frames(xen)


def make(xen, shipped, log, *targets):
    require_tools("make", "flex", "bison")
    if re.search(r"[^\w/.+@~-]", str(xen)):
        raise BuildError(f"Xen's makefiles cannot work in {cache.root()}. "
                         "Set DOMPROF_CACHE to a path without spaces or punctuation.")
    # Flags of a make that runs us, or of the user's, would change the code.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C",
                   "PYTHON": sys.executable,
                   "XEN_EXTRAVERSION": _stamps(shipped).get("XEN_EXTRAVERSION", "")}
    gcc = _compiler_for(shipped)
    for arguments in (["olddefconfig"], [f"-j{len(os.sched_getaffinity(0))}", *targets]):
        run(["make", "XEN_TARGET_ARCH=x86_64", f"CC={gcc}", f"HOSTCC={gcc}", *arguments],
            cwd=xen, env=environment, log=log,
            failure="Xen does not build from this source and config. Check that they belong "
                    "together, that the disk has room, and that libc6-dev is installed.")


def build(tree, config, shipped):
    """Return the xen/ folder of a copy of `tree`, built with `config` (bytes)."""

    def produce(folder, log):
        say(f"rebuilding Xen to check its source: once, a minute or two (log: {log})")
        source.copy(tree, folder)
        xen = folder / "xen"
        configure(xen, config, shipped)
        make(xen, shipped, log)
        for product in list(xen.rglob("*.o")):
            product.unlink()

    name = cache.key(source.fingerprint(tree), config, _stamps(shipped), FRAME_SETTINGS,
                     _tool_version(_compiler_for(shipped)), _tool_version("ld"))
    return cache.entry("rebuilt", name, produce) / "xen"


def verify(xen, shipped):
    """Refuse the build in `xen` unless it loads the same bytes as `shipped`."""
    path = xen / ("xen.efi" if shipped.is_efi else "xen")
    if not path.exists():
        raise BuildError(f"this linker cannot make a xen.efi to compare with {shipped.path}. "
                         "Install a binutils whose ld has the i386pep emulation.")
    rebuilt = Image(path)
    ours = rebuilt.memory.replace(rebuilt.build_id, shipped.build_id)
    # A unified xen.efi has a kernel and more after Xen's own sections.
    theirs = shipped.memory[:len(ours)]
    if ours == theirs:
        return

    first = next((offset for offset, (a, b) in enumerate(zip(ours, theirs)) if a != b),
                 len(theirs))
    raise BuildError(
        f"the source and config do not match {shipped.path}: rebuilt, they first differ from "
        f"it at {shipped.describe(first)}, and a sampler built from them could corrupt the "
        "host. Name the exact source (with its patches) and config with --source and --config, "
        f"and use the image's compiler, {shipped.returned_string('xen_compiler')}; "
        f"this one is {_tool_version(_compiler_for(shipped))}.")


def _recorded_command(xen):
    record = (xen / COMMAND_RECORD).read_text().partition("\n")[0]
    return shlex.split(record.partition(":=")[2])


def compiler(xen):
    """The compiler of Xen's own objects."""
    return _recorded_command(xen)[0]


def compiler_flags(xen):
    """The flags of Xen's own objects, fit for a payload. Paths are relative to `xen`."""
    words = _recorded_command(xen)[1:]
    words = iter(words[:words.index("-c")])
    flags = []
    for word in words:
        if word in UNWANTED_FLAGS_WITH_VALUE:
            next(words)
        elif not word.startswith(UNWANTED_FLAGS):
            flags.append(word)
    return flags
