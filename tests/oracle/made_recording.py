# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes small recordings by docs/format.md, and runs domprof on them."""

import ctypes
import json
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

DOMPROF = Path(os.environ.get("DOMPROF", "build/domprof")).resolve()
UNKNOWN = "[unknown]"
USER, KERNEL, XEN = range(3)
TIMER, IBS_OP = 0, 2
HOST, EVENT, DOMAIN, _, CONTEXT, IMAGE, SYMBOL, LOCATION, FRAME = range(1, 10)

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64


def number(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def block(data):
    return number(len(data)) + data


def field(value):
    if isinstance(value, str):
        return number(len(value.encode()) + 1) + value.encode()
    return value if isinstance(value, bytes) else number(value or 0)


def zstd_frame(data):
    """One raw block, so under 128 KiB."""
    return (struct.pack("<IBI", 0xfd2fb528, 0xa0, len(data)) +
            (len(data) << 3 | 1).to_bytes(3, "little") + data)


def checked(header, offset):
    return header + struct.pack("<I", XXH3(header, len(header), offset) % (1 << 32))


def recording_file(chunks):
    """Each chunk is a kind and a payload."""
    data = checked(b"\x89DOMPROF" + struct.pack("<I", 1), 0)
    for kind, payload in chunks:
        header = struct.pack("<IIQ", kind, len(payload), XXH3(payload, len(payload), 0))
        data += checked(header, len(data)) + payload
    return data


class Recording:
    def __init__(self, kind=TIMER):
        self.records = {record_kind: [] for record_kind in range(HOST, FRAME + 1)}
        self.samples = []
        self.add(HOST, "host", "4.17", "AuthenticAMD", 0x19, 0x11, 1, 0xbff, 0, 0, 1, 0, 0)
        self.add(EVENT, "ibs_op" if kind == IBS_OP else "timer", kind, 1000, None)

    def add(self, kind, *fields):
        self.records[kind].append(block(b"".join(map(field, fields))))
        return len(self.records[kind])

    def context(self, domain):
        domid = len(self.records[DOMAIN]) + 1
        return self.add(CONTEXT, self.add(DOMAIN, domain, bytes([domid] * 16), domid), 0, 0, None)

    def image(self, name, build_id=None):
        return self.add(IMAGE, name, build_id)

    def location(self, mode, image, offset, symbol=None, base=0):
        """`symbol` is a name and its offset."""
        return self.add(LOCATION, mode, image, base, symbol and self.add(SYMBOL, *symbol), offset)

    def sample(self, context, *stack, count=1, cpu=0, ibs=(0,) * 10):
        """`stack` is locations, leaf first."""
        caller = 0
        for location in reversed(stack[1:]):
            caller = self.add(FRAME, location, len(self.records[FRAME]) - caller)
        self.samples += [(cpu, context, stack[0], caller + 1, *ibs)] * count

    def save(self, path):
        groups = b"".join(number(kind) + block(b"".join(records))
                          for kind, records in self.records.items())
        columns = b"".join(
            number(kind) + number(8) +
            block(zstd_frame(bytes(value >> shift & 255 for shift in range(0, 64, 8)
                                   for value in values)))
            for kind, values in enumerate(zip(*self.samples), 2))
        payloads = [number(len(groups)) + block(zstd_frame(groups)),
                    b"".join(map(number, [0, len(self.samples), 0, 0])) + columns, b""]
        Path(path).write_bytes(recording_file(enumerate(payloads, 1)))


class FolderTest(unittest.TestCase):
    """Runs shell commands, in which `domprof` is the program, in a folder of their own."""

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.folder)

    def save(self, recording):
        recording.save(self.folder / "domprof.data")

    def run_shell(self, command, status=0):
        variables = {"HOME": str(self.folder), "PATH": f"{DOMPROF.parent}:{os.environ['PATH']}"}
        result = subprocess.run(["bash", "-ec", command], cwd=self.folder, env=variables,
                                stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                check=False, timeout=120)
        self.assertEqual(result.returncode, status, f"{command}: {result.stderr}")
        return result

    def output(self, command):
        return self.run_shell(command).stdout

    def rows(self, options):
        return json.loads(self.output(f"domprof report --format json {options}"))["rows"]

    def counts(self, keys, options=""):
        return {" ".join(str(row[key]) for key in keys.split(",")): row["samples"]
                for row in self.rows(f"-s {keys} {options}")}
