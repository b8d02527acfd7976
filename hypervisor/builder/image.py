# SPDX-License-Identifier: GPL-2.0-only
"""A Xen image (xen.gz, plain ELF or xen.efi) as it lies in memory when loaded."""

import bisect
import functools
import gzip
import re
import struct
import zlib
from pathlib import Path

from . import symtab
from .system import BuildError

MAX_IMAGE_BYTES = 256 << 20
# XEN_VIRT_START is aligned to 1 GiB, so the low bits of an address are its offset.
OFFSET_MASK = (1 << 30) - 1
PT_LOAD = 1
PT_NOTE = 4
GNU_BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0(.)\0\0\0\x03\0\0\0GNU\0", re.DOTALL)
CODEVIEW_ID_BYTES = 16
COFF_SYMBOL_BYTES = 18

# The first instruction of a function that returns a constant, after an optional endbr64
# and frame set-up: "mov $n, %eax" or "lea string(%rip), %rax".
PROLOGUE = rb"(?:\xf3\x0f\x1e\xfa)?(?:\x55(?:\x48\x89\xe5)?)?"
RETURN_NUMBER = re.compile(PROLOGUE + rb"\xb8(....)", re.DOTALL)
RETURN_STRING = re.compile(PROLOGUE + rb"\x48\x8d\x05(....)", re.DOTALL)


def find_build_id(data):
    """The value of the first GNU build-id note in `data`, or None."""
    note = GNU_BUILD_ID_NOTE.search(data)
    return note and data[note.end():note.end() + ord(note[1])]


class Image:
    """`memory` is indexed by offset from XEN_VIRT_START. `build_id` is as Xen reports it."""

    def __init__(self, path):
        self.path = Path(path)
        self.memory = bytearray()
        try:
            data = self.path.read_bytes()
        except OSError as error:
            raise BuildError(f"cannot read the Xen image {path}: {error.strerror}. "
                             "Name a readable one with --xen.") from error
        try:
            if data.startswith(b"\x1f\x8b"):
                data = gzip.decompress(data)
            self.is_efi = data.startswith(b"MZ")
            self.build_id = self._load_pe(data) if self.is_efi else self._load_elf(data)
        except (ValueError, struct.error, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise self._not_xen(error) from error

    def _not_xen(self, cause):
        reason = "cut short or damaged" if isinstance(cause, struct.error) else cause
        return BuildError(f"{self.path} is not a usable x86 Xen image ({reason}). "
                          "Give --xen the hypervisor's xen.gz or xen.efi.")

    def _place(self, address, data, position, size):
        offset = address & OFFSET_MASK
        if position + size > len(data):
            raise ValueError("cut short")
        if offset + size > MAX_IMAGE_BYTES:
            raise ValueError("too large")
        self.memory.extend(bytes(max(0, offset - len(self.memory))))
        self.memory[offset:offset + size] = data[position:position + size]

    def _load_elf(self, data):
        if data.startswith(b"\x7fELF\x01"):
            header, segment = "<28xI10xHH", "<III4xI"
        elif data.startswith(b"\x7fELF\x02"):
            header, segment = "<32xQ14xHH", "<I4xQQ8xQ"
        else:
            raise ValueError("neither ELF nor EFI")
        table, stride, count = struct.unpack_from(header, data)
        build_id = None
        for i in range(count):
            kind, position, address, size = struct.unpack_from(segment, data, table + i * stride)
            if kind == PT_LOAD:
                self._place(address, data, position, size)
            elif kind == PT_NOTE:
                build_id = find_build_id(data[position:position + size]) or build_id
        if not build_id:
            raise ValueError("no build-id")
        return build_id

    def _load_pe(self, data):
        (header,) = struct.unpack_from("<I", data, 0x3C)
        count, symbols, symbol_count, optional_size = struct.unpack_from("<6xH4xIIH", data, header)
        long_names = symbols + symbol_count * COFF_SYMBOL_BYTES
        table = header + 24 + optional_size
        build_id = None
        for i in range(count):
            name, size, address, file_size, position = struct.unpack_from(
                "<8sIIII", data, table + i * 40)
            # Xen never reads its debug information, which names the folder of the build.
            is_debug = name.startswith(b"/") and data.startswith(
                b".debug_", long_names + int(name[1:].rstrip(b"\0")))
            if file_size and not is_debug:
                self._place(address, data, position, min(size, file_size))
            if name == b".buildid":
                # Xen reports these bytes as they lie; objdump swaps them like a GUID's.
                start = data.index(b"RSDS", position, position + file_size) + 4
                build_id = data[start:start + CODEVIEW_ID_BYTES]
        if not build_id:
            raise ValueError("no build-id")
        return build_id

    @functools.cached_property
    def symbols(self):
        try:
            return symtab.read(self.memory)
        except (ValueError, struct.error) as error:
            raise self._not_xen(error) from error

    @functools.cached_property
    def offset_of(self):
        return {symbol.name: symbol.offset for symbol in self.symbols}

    def describe(self, offset):
        """`offset` as symbol+0x12."""
        after = bisect.bisect_right([symbol.offset for symbol in self.symbols], offset)
        symbol = self.symbols[max(after - 1, 0)]
        return f"{symbol.name}{offset - symbol.offset:+#x}"

    def _instruction(self, function, pattern):
        offset = self.offset_of.get(function)
        return None if offset is None else pattern.match(self.memory, offset)

    def returned_string(self, function):
        """The string constant that `function` returns, or None if there is no such function."""
        lea = self._instruction(function, RETURN_STRING)
        if not lea:
            return None
        start = lea.end() + int.from_bytes(lea[1], "little", signed=True)
        return self.memory[start:self.memory.find(0, start)].decode("latin-1")

    @property
    def version(self):
        """Such as "4.17"."""
        moves = [self._instruction(f"xen_{part}_version", RETURN_NUMBER)
                 for part in ("major", "minor")]
        if not all(moves):
            raise self._not_xen("no version number")
        return ".".join(str(int.from_bytes(move[1], "little")) for move in moves)
