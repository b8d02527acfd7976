# SPDX-License-Identifier: GPL-2.0-only
"""Checks the symbols that a payload takes from Xen, and spells them as the image does."""

import collections

from .image import Image
from .system import BuildError


def _efi_spellings(name, efi):
    """xen.efi cuts some file names short: common/softirq#x stands for common/softirq.c#x."""
    if name in efi.offset_of:
        return [symbol.name for symbol in efi.symbols if symbol.name == name]
    file, _, local = name.partition("#")
    return [symbol.name for symbol in efi.symbols
            if symbol.name.endswith(f"#{local}") and file.startswith(symbol.name.partition("#")[0])]


def resolve(names, shipped, xen):
    """Map each of `names`, spelled as in xen.gz, to its name in `shipped`, rebuilt in `xen`."""
    elf = Image(xen / "xen") if shipped.is_efi else shipped
    uses = collections.Counter(symbol.name for symbol in shipped.symbols)
    init = range(shipped.offset_of["__init_begin"], shipped.offset_of["__init_end"])
    spellings = {}
    problems = []
    for name in sorted(names):
        if shipped.is_efi and "#" in name:
            found = _efi_spellings(name, shipped) if name in elf.offset_of else []
        else:
            found = [name] * uses[name]

        if not found:
            problems.append(f"{name}, which is not in its symbol table (inlined, configured "
                            "out, or file-local and to be named FILE.c#NAME)")
        elif len(found) > 1:
            problems.append(f"{name}, which its symbol table cannot tell from another")
        elif shipped.offset_of[found[0]] in init:
            problems.append(f"{name}, which is __init or __initdata and freed after boot")
        else:
            spellings[name] = found[0]
    if problems:
        raise BuildError(f"the sampler must do without these symbols of {shipped.path}:\n  "
                         + "\n  ".join(problems))
    return spellings
