# SPDX-License-Identifier: GPL-2.0-only
"""BUILD_ID.frames: what the agent needs to unwind Xen's stack (see agent/xen-frames.h).

An ELF file with the payload's build-id, and with a .debug_frame and symbols for the code of both
Xen, at its true addresses, and the sampler, at made-up ones. For a Xen with the sampler built in,
it has that Xen's build-id.
"""

import re
import struct
import tempfile
from pathlib import Path

from .image import OFFSET_MASK, Image, find_build_id
from .system import BuildError, run

BUILT_IN_FUNCTION = "domprof_control_hook"
BUILT_IN_CPU_INFO_SIZE = "domprof_cpu_info_bytes"
ELF64_MAGIC = b"\x7fELF\x02"

# Xen's table comes first, since its entries refer to each other by offset.
SOURCE = """\
    .section .debug_frame, "", @progbits
    .incbin "xen.debug_frame"
    .set cpu_info_size, {cpu_info_size}
"""

SYMBOL = """\
    .set "{name}", {address:#x}
    .size "{name}", {size}
"""

LINKER_SCRIPT = """\
SECTIONS {
    .text 0x100000 : { sampler_text = .; *(.text) sampler_text_end = .; }
    .note.gnu.build-id : { *(.note.gnu.build-id) }
}
"""


def _code_symbols(image):
    """(offset, name without its file) of the code that stays after boot."""
    start, end = image.offset_of["_stext"], image.offset_of["_etext"]
    return [(symbol.offset, symbol.name.rpartition("#")[2])
            for symbol in image.symbols if start <= symbol.offset <= end]


def _linked_symbols(xen_syms):
    return {name: int(value, 16)
            for value, name in re.findall(r"(?m)^(\w+) \w (.+)$", run(["nm", xen_syms]))}


def _source(xen_syms, shipped, cpu_info_size):
    # xen.efi is linked from the same objects as xen-syms, which alone has call frame information.
    symbols = _code_symbols(shipped)
    offsets = sorted({offset for offset, _ in symbols})
    if offsets != sorted({offset for offset, _ in _code_symbols(Image(xen_syms))}):
        raise BuildError(f"the code of {shipped.path} is laid out unlike that of {xen_syms}, so "
                         "its stacks could not be unwound. Boot the xen.gz of that build.")

    base = _linked_symbols(xen_syms)["_stext"] & ~OFFSET_MASK
    end_of = dict(zip(offsets, offsets[1:]))
    offset_of = {name: offset for offset, name in symbols}
    return SOURCE.format(cpu_info_size=cpu_info_size) + "".join(
        SYMBOL.format(name=name, address=base + offset, size=end_of.get(offset, offset) - offset)
        for name, offset in offset_of.items())


def _link(path, build_id, xen_syms, assembly, objects=(), imports=()):
    folder = path.parent
    table, source, stub, script = (folder / f"xen.{kind}"
                                   for kind in ("debug_frame", "s", "s.o", "lds"))
    run(["objcopy", f"--dump-section=.debug_frame={table}", "--strip-debug", xen_syms, stub])
    source.write_text(assembly)
    script.write_text(LINKER_SCRIPT + "".join(f'"{name}" = 0;\n' for name in imports))
    run(["as", "--noexecstack", source, "-o", stub], cwd=folder)
    run(["ld", "-T", script, f"--build-id=0x{build_id.hex()}", "-o", path, stub, *objects])
    run(["objcopy", "--only-keep-debug", "--remove-section=.debug_*",
         "--remove-section=!.debug_frame", path])
    for part in (table, source, stub, script):
        part.unlink()


def link(path, payload, objects, xen, shipped):
    """Write `path`, for the payload that was linked from `objects`, in that order."""
    constants = (xen / "arch/x86/include/asm/asm-offsets.h").read_text()
    cpu_info_size = re.search(r"CPUINFO_sizeof (\d+)", constants)[1]
    imports = run(["nm", "--just-symbols", "--undefined-only", payload]).splitlines()
    _link(path, find_build_id(payload.read_bytes()), xen / "xen-syms",
          _source(xen / "xen-syms", shipped, cpu_info_size), objects, imports)


def for_built_in(xen_syms, image):
    """The file's bytes for `image`, which is `xen_syms` or comes from the same build."""
    linked = Image(xen_syms)
    if BUILT_IN_FUNCTION not in linked.offset_of:
        raise BuildError(f"{xen_syms} was built without CONFIG_DOMPROF. "
                         "Leave out --built-in to build a live patch for it.")
    if xen_syms.read_bytes()[:len(ELF64_MAGIC)] != ELF64_MAGIC or ".debug_frame" not in run(
            ["objdump", "--section-headers", xen_syms]).split():
        raise BuildError(f"{xen_syms} has no call frame information. Build Xen with "
                         "CONFIG_DEBUG_INFO=y, and give --built-in that build's xen-syms.")

    offset = _linked_symbols(xen_syms)[BUILT_IN_CPU_INFO_SIZE] & OFFSET_MASK
    (cpu_info_size,) = struct.unpack_from("<I", linked.memory, offset)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames")
        _link(path, image.build_id, xen_syms, _source(xen_syms, image, cpu_info_size))
        return path.read_bytes()
