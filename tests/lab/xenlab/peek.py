# SPDX-License-Identifier: GPL-2.0-or-later
"""Serves dom0/lab-peek: the machine's physical memory, as QEMU sees it from outside Xen.

A request is one line, "TAG ADDRESS BYTES...". The answer is the line "TAG COUNT" and COUNT bytes,
or the line "TAG COMPLAINT".
"""

import contextlib
import json
import re

from . import machine

LIMIT_BYTES = 256 << 20
NUMBER = re.compile(r"0[xX][0-9a-fA-F]+|0|[1-9][0-9]*")


def _ranges(words):
    for word in words:
        if not NUMBER.fullmatch(word):
            raise ValueError(f"'{word}' is not a decimal or 0x number")
    numbers = [int(word, 0) for word in words]
    ranges = list(zip(numbers[::2], numbers[1::2], strict=True))
    for address, size in ranges:
        # Reading a device's registers could change it.
        if not any(ram.start <= address and address + size <= ram.stop for ram in machine.RAM):
            raise ValueError(f"the {size} bytes at {address:#x} are not all RAM")
    if sum(size for _, size in ranges) > LIMIT_BYTES:
        raise ValueError(f"one call reads at most {LIMIT_BYTES >> 20} MiB")
    return ranges


class _Monitor:
    """A client of the QEMU Machine Protocol."""

    def __init__(self, connection, scratch):
        self._connection = connection
        self._replies = connection.makefile("rb")
        self._scratch = scratch
        self._execute("qmp_capabilities")

    def _execute(self, command, **arguments):
        self._connection.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for reply in map(json.loads, self._replies):  # The greeting and events come in between.
            if "error" in reply:
                raise ValueError(reply["error"]["desc"])
            if "return" in reply:
                return
        raise ConnectionResetError

    def read(self, address, size):
        self._execute("pmemsave", val=address, size=size, filename=str(self._scratch))
        return self._scratch.read_bytes()


def serve(port, qmp, work):
    """Answer requests until QEMU ends."""
    with contextlib.suppress(OSError):
        monitor = _Monitor(qmp, work / "peeked")
        for request in port.makefile(errors="replace"):
            tag, *words = request.split()
            try:
                data = b"".join(monitor.read(*extent) for extent in _ranges(words))
                verdict = len(data)
            except ValueError as error:
                data, verdict = b"", error
            port.sendall(f"\n{tag} {verdict}\n".encode() + data)
