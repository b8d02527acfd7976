# SPDX-License-Identifier: GPL-2.0-only
"""The symbol table inside a Xen image, in which Xen looks up a payload's imports.

Xen's tools/symbols.c writes these arrays in a row, each aligned to 4 bytes:

    offsets      u32 for each symbol
    count        u32
    names        for each symbol, a length byte and that many token numbers
    markers      u32 position in names of every 256th symbol
    tokens       256 strings; a character that names use is its own token
    token_index  u16 position in tokens of each

Nothing in a stripped image points to them, so we find the digits' tokens and work outwards.
"""

import re
import struct
from typing import NamedTuple

DIGIT_TOKENS = b"".join(b"%d\0" % digit for digit in range(10))
TOKEN_COUNT = 256
SYMBOLS_PER_MARKER = 256
MAX_NAME_BYTES = 256


class Symbol(NamedTuple):
    offset: int  # From XEN_VIRT_START.
    name: str  # "file#name" for a file-local symbol.


def read(memory):
    """The symbols in order of address. Raises ValueError or struct.error if there are none."""
    tokens_start, tokens = _find_tokens(memory)
    names_start, names = _find_names(memory, tokens_start)
    offsets = struct.unpack_from(f"<{len(names)}I", memory, names_start - 4 - 4 * len(names))
    # A name's first character is the symbol's type.
    return [Symbol(offset, name.decode("latin-1").translate(tokens)[1:])
            for offset, name in zip(offsets, names)]


def _align(position):
    return (position + 3) & ~3


def _u32(memory, position):
    return struct.unpack_from("<I", memory, position)[0]


def _find_tokens(memory):
    for digits in re.finditer(DIGIT_TOKENS, memory):
        end = digits.start()
        for _ in range(ord("0"), TOKEN_COUNT):
            end = memory.index(0, end) + 1
        index = struct.unpack_from(f"<{TOKEN_COUNT}H", memory, _align(end))
        start = digits.start() - index[ord("0")]
        tokens = memory[start:end - 1].decode("latin-1").split("\0")
        if index[0] == 0 and len(tokens) == TOKEN_COUNT:
            return start, tokens
    raise ValueError("no symbol table")


def _find_names(memory, tokens_start):
    markers_start = tokens_start - 4
    while _u32(memory, markers_start) != 0:
        markers_start -= 4
    marker_count = (tokens_start - markers_start) // 4

    # Only the size of the names after the last marker is unknown.
    latest = _align(markers_start - _u32(memory, tokens_start - 4))
    for start in range(latest, latest - SYMBOLS_PER_MARKER * MAX_NAME_BYTES, -4):
        count = _u32(memory, start - 4)
        if (count + SYMBOLS_PER_MARKER - 1) // SYMBOLS_PER_MARKER != marker_count:
            continue
        names = []
        position = start
        while len(names) < count and position < markers_start:
            end = position + 1 + memory[position]
            names.append(memory[position + 1:end])
            position = end
        if len(names) == count and _align(position) == markers_start:
            return start, names
    raise ValueError("damaged symbol table")
