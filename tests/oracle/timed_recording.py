# SPDX-License-Identifier: GPL-2.0-or-later
"""Made-up recordings with tasks, times, periods and losses, and Go's reading of pprof files."""

import os
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path

import made_recording as made
from made_recording import block, field, number

TASK, LOSS, TALLY, PROGRESS, DOMAIN_TIME = 4, 12, 13, 14, 15
PERIOD_NS = 1_000_000
START_NS = 5_000_000_000
KERNEL_BASE, XEN_BASE = 0xffffffff81000000, 0xffff82d040200000
READERS = Path(os.environ.get("BUILD", "build"), "readers").resolve()  # See fetch-readers.
EXAMPLE = Path(__file__).resolve().parents[1] / "data/version-1.data"

# As guests may write them, and as every output must show them.
HOSTILE = {
    b"</script>": "</script>",
    b"=1+1": "=1+1",
    b'a;b "c" 12': 'a;b "c" 12',
    b"two\nlines": r"two\x0alines",
    b"\x1b[2Jwiped": r"\x1b[2Jwiped",
    b"caf\xe9": r"caf\xe9",
    b"fake_[k]": "fake_[k]",
}


def string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return number(len(data) + 1) + data


def zstd_frame(data):
    pieces = [data[start:start + 100_000] for start in range(0, len(data), 100_000)]
    return struct.pack("<IBI", 0xfd2fb528, 0xa0, len(data)) + b"".join(
        (len(piece) << 3 | (index == len(pieces))).to_bytes(3, "little") + piece
        for index, piece in enumerate(pieces, 1))


class TimedRecording(made.Recording):
    """Samples come a period apart, on one CPU."""

    def __init__(self, kind=made.TIMER, host="xen1"):
        super().__init__()
        self.records = {record_kind: [] for record_kind in range(made.HOST, DOMAIN_TIME + 1)}
        self.domains = {}
        self.add(made.HOST, host, "4.17", "AuthenticAMD", 0x19, 0x11, 1, 0xbff, START_NS,
                 1_700_000_000 * 10**9, 1, 0, 0)
        self.add(made.EVENT, "timer" if kind == made.TIMER else "ibs_op", kind, PERIOD_NS, None)

    def domain(self, name):
        if name not in self.domains:
            domid = len(self.domains) + 1
            self.domains[name] = self.add(made.DOMAIN, string(name), domid.to_bytes(16, "big"),
                                          domid)
        return self.domains[name]

    def task(self, domain, comm, pid=42):
        task = self.add(TASK, pid, pid, 0, string(comm), None, 0)
        return self.add(made.CONTEXT, self.domain(domain), 0, task, None)

    def function(self, mode, name, offset):
        """A location 4 bytes into it."""
        image, base = {made.USER: ("/guest/program", 0x400000),
                       made.KERNEL: ("[kernel]", KERNEL_BASE), made.XEN: ("[xen]", XEN_BASE)}[mode]
        return self.location(mode, self.image(image), offset + 4, (string(name), offset), base)

    def sample(self, *arguments, count=1, period=PERIOD_NS, **more):
        super().sample(*arguments, **more)
        self.samples[-1:] = [(2 * PERIOD_NS, period ^ PERIOD_NS, *self.samples[-1])] * count

    def save(self, path, is_whole=True):
        groups = b"".join(number(kind) + block(b"".join(records))
                          for kind, records in self.records.items())
        columns = [bytes(value >> shift & 255 for shift in range(0, 64, 8) for value in values)
                   for values in zip(*self.samples)]
        head = [0, len(self.samples), START_NS, len(self.samples) * PERIOD_NS]
        samples = b"".join(map(field, head)) + b"".join(
            number(kind) + number(8) + block(zstd_frame(column))
            for kind, column in enumerate(columns) if any(column))
        payloads = [number(len(groups)) + block(zstd_frame(groups)), samples] + [b""] * is_whole
        Path(path).write_bytes(made.recording_file(enumerate(payloads, 1)))


def hostile_recording():
    recording = TimedRecording()
    for index, name in enumerate(HOSTILE, 1):
        recording.sample(recording.task(name, name), recording.function(made.USER, name, index * 64))
    return recording


def pprof(path, *options):
    return subprocess.run(["go", "tool", "pprof", "-symbolize=none", *options, path],
                          capture_output=True, text=True, check=True).stdout


def pprof_stacks(path, labels=(), value="cpu"):
    """Sums by the labels' values and then the functions, leaf first."""
    sums = Counter()
    text = pprof(path, "-traces", f"-sample_index={value}", *["-unit=ns"] * (value == "cpu"))
    for trace in re.split(r"^-+\+-+\n", text, flags=re.M)[1:-1]:
        found = dict(re.findall(r"^ *(\w+):  (.*)$", trace, re.M))
        weight, frames = re.search(r"^ *(\d+)(?:ns)?   (.*)", trace, re.M | re.S).groups()
        names = [line.strip() for line in frames.splitlines()]
        sums[*(found.get(label) for label in labels), *names] += int(weight)
    return sums
