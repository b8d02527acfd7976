# SPDX-License-Identifier: GPL-2.0-only
"""BUILD_ID.frames: what the agent needs to unwind Xen's stack (see agent/xen-frames.h).

An ELF file with the payload's build-id, and with a .debug_frame and symbols for the code of both
Xen, at its true addresses, and the sampler, at made-up ones.
"""

import re

from .image import OFFSET_MASK, Image, find_build_id
from .system import BuildError, run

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


def _source(xen, shipped):
    # xen.efi is linked from the same objects as xen-syms, which alone has call frame information.
    symbols = _code_symbols(shipped)
    offsets = sorted({offset for offset, _ in symbols})
    if offsets != sorted({offset for offset, _ in _code_symbols(Image(xen / "xen"))}):
        raise BuildError(f"this linker lays out the code of {shipped.path} unlike that of xen.gz, "
                         "so its stacks could not be unwound. Boot xen.gz.")

    text = re.search(r"(?m)^(\w+) \w _stext$", run(["nm", xen / "xen-syms"]))
    base = int(text[1], 16) & ~OFFSET_MASK
    constants = (xen / "arch/x86/include/asm/asm-offsets.h").read_text()
    end_of = dict(zip(offsets, offsets[1:]))
    offset_of = {name: offset for offset, name in symbols}
    return SOURCE.format(cpu_info_size=re.search(r"CPUINFO_sizeof (\d+)", constants)[1]) + "".join(
        SYMBOL.format(name=name, address=base + offset, size=end_of.get(offset, offset) - offset)
        for name, offset in offset_of.items())


def link(path, payload, objects, xen, shipped):
    """Write `path`, for the payload that was linked from `objects`, in that order."""
    folder = path.parent
    table, source, stub, script = (folder / f"xen.{kind}"
                                   for kind in ("debug_frame", "s", "s.o", "lds"))
    run(["objcopy", f"--dump-section=.debug_frame={table}", xen / "xen-syms", stub])
    source.write_text(_source(xen, shipped))
    imports = run(["nm", "--just-symbols", "--undefined-only", payload]).splitlines()
    script.write_text(LINKER_SCRIPT + "".join(f'"{name}" = 0;\n' for name in imports))
    run(["gcc", "-c", "-Wa,--noexecstack", source, "-o", stub], cwd=folder)
    run(["ld", "-T", script, f"--build-id=0x{find_build_id(payload.read_bytes()).hex()}",
         "-o", path, stub, *objects])
    run(["objcopy", "--only-keep-debug", "--remove-section=.debug_*",
         "--remove-section=!.debug_frame", path])
    for part in (table, source, stub, script):
        part.unlink()
