# SPDX-License-Identifier: GPL-2.0-or-later
"""Input at and past the limits that the docs state, with 256 MB of memory and 1 s of CPU."""

import ctypes
import struct

from made_recording import (EVENT, FRAME, HOST, KERNEL, LOCATION, SYMBOL, USER, FolderTest,
                            Recording, block, field, number, recording_file)

MIB = 1 << 20
CAPPED = "ulimit -v 250000 -t 1; domprof"
MEMORY_CAPPED = "ulimit -v 250000; domprof"  # For large jobs that are within the limits.
RECORDS, SAMPLES, END = 1, 2, 3
ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_compress.restype = ctypes.c_size_t


def compress(data):
    room = ctypes.create_string_buffer(len(data) + len(data) // 128 + 128)
    size = ZSTD.ZSTD_compress(room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)), 1)
    return ctypes.string_at(room, size)


class CappedTest(FolderTest):
    def write(self, name, data):
        (self.folder / name).write_bytes(data)

    def accepts(self, command):
        return self.output(f"{CAPPED} {command}")

    def refuses(self, command, message):
        lines = self.run_shell(f"{CAPPED} {command}", status=1).stderr.splitlines()
        self.assertEqual(len(lines), 1, lines)
        self.assertIn(message, lines[0])


def group(kind, *records):
    return number(kind) + block(b"".join(block(b"".join(map(field, each))) for each in records))


def records_chunk(groups, size=None, stored=None):
    payload = number(size or len(groups)) + block(compress(groups))
    return RECORDS, payload.ljust(stored or len(groups) // 16 + 1, b"\0")


def start(cpus=1, ranges=0, events=1, name="host"):
    host = (name, "4.17", "AuthenticAMD", 0x19, 0x11, 1, 0, 0, 0, cpus, bytes(min(cpus, 1 << 16)),
            ranges, bytes(3 * min(ranges, 1 << 17)))
    return records_chunk(group(HOST, host) + group(EVENT, *[("timer", 0, 1000, None)] * events))


def samples_chunk(count, time=0, columns=b""):
    return SAMPLES, b"".join(map(number, [0, count, time, 0])) + columns


def column(kind, width, planes):
    return number(kind) + number(width) + block(compress(planes))


def id_column(kind, ids):
    return column(kind, 3, bytes(each >> shift & 255 for shift in (0, 8, 16) for each in ids))


class Recordings(CappedTest):
    def put(self, *chunks):
        self.write("domprof.data", recording_file([*chunks, (END, b"")]))

    def refuses_chunk(self, *chunks, fault="its contents make no sense"):
        self.put(*chunks)
        for command in "report", "script":
            self.refuses(command, f"a chunk is damaged ({fault})")

    def test_counts_in_the_first_chunk(self):
        for what, limit in {"events": 64, "cpus": 16384, "ranges": 65536}.items():
            with self.subTest(what):
                self.put(start(**{what: limit}), samples_chunk(1))
                self.accepts("report")
                self.refuses_chunk(start(**{what: limit + 1}))

    def test_huge_counts(self):
        self.refuses_chunk(start(cpus=2**32 - 1))
        self.refuses_chunk(start(ranges=2**63))
        self.refuses_chunk(start(), samples_chunk(2**32 + 1))

    def test_string(self):
        self.put(start(name="x" * 65535))
        self.accepts("report")
        self.refuses_chunk(start(name="x" * 65536))

    def test_stored_payload(self):
        self.put(start(), (99, bytes(16 * MIB)))
        self.accepts("report")
        self.refuses_chunk(start(), (99, bytes(16 * MIB + 1)), fault="it is too large")

    def test_unpacked_payload(self):
        def unknown_group(size):
            return number(99) + block(bytes(size - 5))

        self.put(start(), records_chunk(unknown_group(16 * MIB), stored=MIB))
        self.accepts("report")
        self.refuses_chunk(start(), records_chunk(unknown_group(16 * MIB + 1), stored=2 * MIB))
        self.refuses_chunk(start(), records_chunk(unknown_group(16 * MIB), stored=MIB - 1))

    def test_frames_that_hold_more_than_is_claimed(self):
        bomb = bytes(300 * MIB)
        self.refuses_chunk(start(), records_chunk(bomb, size=1000, stored=1))
        self.refuses_chunk(start(), samples_chunk(65536, columns=column(2, 8, bomb)))

    def test_samples_in_a_chunk(self):
        self.put(start(), samples_chunk(65536))
        self.accepts("report")
        self.refuses_chunk(start(), samples_chunk(65537))

    def test_samples_out_of_order(self):
        self.put(start(), *[samples_chunk(65536)] * 64, samples_chunk(1))
        self.refuses("script", "over 4194304 samples out of time order")
        self.accepts("report")
        self.put(start(), *[samples_chunk(65536, time) for time in range(65)])
        self.assertEqual(len(self.accepts("script | head -n 3").splitlines()), 3)

    def test_stack_is_followed_for_4096_callers(self):
        depth = 200000
        frames = group(LOCATION, (USER, 0, 0, 0, 0)) + group(FRAME, *[(1, 0)] * depth)
        caller = id_column(5, [depth + 1])
        self.put(start(), records_chunk(frames), samples_chunk(1, columns=caller))
        self.assertEqual(len(self.accepts("script").splitlines()), 1 + 4096)
        self.accepts("report --children -g")

    def test_tree_of_many_deep_stacks(self):
        count = 20000
        frames = group(LOCATION, (USER, 0, 0, 0, 0)) + group(FRAME, *[(1, 0)] * (4096 + count))
        callers = id_column(5, range(4096, 4096 + count))
        self.put(start(), records_chunk(frames), samples_chunk(count, columns=callers))
        self.assertGreater(len(self.output(f"{MEMORY_CAPPED} report -g").splitlines()), 4096)

    def test_long_name_at_many_offsets(self):
        count = 5000
        locations = [(USER, 0, 0, 1, offset) for offset in range(count)]
        names = group(SYMBOL, ("x" * 60000, 0)) + group(LOCATION, *locations)
        ids = id_column(4, range(1, count + 1))
        self.put(start(), records_chunk(names), samples_chunk(count, columns=ids))
        self.assertEqual(self.output(f"{MEMORY_CAPPED} script | wc -l"), f"{count}\n")


SAMPLE, ATTR, FEATURE, COMPRESSED = 9, 64, 80, 81
WITH_IP, WITH_USER_STACK, WITH_ID = 1, 1 << 13, 1 << 16


def perf_record(kind, body):
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def attr(config=0, fields=WITH_IP):
    return struct.pack("<IIQQQ", 4, 64, config, 1000, fields).ljust(64, b"\0")


def pipe(*records):
    return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records)


def packed(records):
    data = compress(records)
    return b"".join(perf_record(COMPRESSED, data[at:at + 60000])
                    for at in range(0, len(data), 60000))


class PerfData(CappedTest):
    IMPORT = "import perf.data"
    ONE_SAMPLE = perf_record(SAMPLE, struct.pack("<Q", 1))

    def put_events(self, count):
        events = (attr(n, WITH_ID) + struct.pack("<Q", n + 1) for n in range(count))
        self.write("perf.data", pipe(*[perf_record(ATTR, e) for e in events], self.ONE_SAMPLE))

    def test_events(self):
        self.put_events(64)
        self.accepts(self.IMPORT)
        self.put_events(65)
        self.refuses(self.IMPORT, "at most 64 events")
        self.put_events(4097)
        self.refuses(self.IMPORT, "over 4,096 events")

    def test_counters(self):
        def put(events):
            ids = (struct.pack("<4096Q", *range(n * 4096, (n + 1) * 4096)) for n in range(events))
            self.write("perf.data", pipe(*[perf_record(ATTR, attr() + each) for each in ids]))

        put(256)
        self.refuses(self.IMPORT, "has no samples")
        put(257)
        self.refuses(self.IMPORT, "opened over 1,048,576 times")

    def test_cpus(self):
        def put(cpus):
            self.write("perf.data", pipe(perf_record(ATTR, attr()),
                                         perf_record(FEATURE, struct.pack("<QII", 7, cpus, cpus)),
                                         self.ONE_SAMPLE))

        put(16384)
        self.accepts(self.IMPORT)
        put(16385)
        self.refuses(self.IMPORT, "over 16,384 CPUs")

    def test_header_section(self):
        for size in 64 * MIB + 1, 2**63:
            self.write("perf.data", b"PERFILE2" + struct.pack("<12Q", 104, 80, 104, size, *[0] * 8))
            self.refuses(self.IMPORT, "over 64 MiB")

    def test_compression_bomb(self):
        lost = perf_record(2, struct.pack("<QQ", 0, 1))
        for record in self.ONE_SAMPLE, lost:
            self.write("perf.data", pipe(perf_record(ATTR, attr()),
                                         packed(record * (300 * MIB // len(record)))))
            self.refuses(self.IMPORT, "unpacks to over 512 times its size")

    def test_copies_of_stacks_are_no_bomb(self):
        sample = perf_record(SAMPLE, struct.pack("<QQ", 1, 60000) + bytes(60008))
        self.write("perf.data", pipe(perf_record(ATTR, attr(fields=WITH_IP | WITH_USER_STACK)),
                                     packed(sample * 5000)))
        self.accepts(self.IMPORT)
        self.assertEqual(self.counts("mode"), {"user": 5000})

    def test_one_program_under_many_names(self):
        self.output("(for f in $(seq -f function_%g 20000); do echo \"$f: nop\"; done) |"
                    "cc -xassembler -shared -nostdlib -o program -")
        mmaps = (perf_record(1, struct.pack("<iiQQQ", -1, -1, 0, 4096, 0) + b"/" * n + b"program\0")
                 for n in range(1, 1000))
        self.write("perf.data", pipe(perf_record(ATTR, attr()),
                                     *[mmap + self.ONE_SAMPLE for mmap in mmaps]))
        self.assertEqual(self.run_shell(f"{CAPPED} {self.IMPORT} --symfs .").stderr, "")


class SymbolFiles(CappedTest):
    def setUp(self):
        super().setUp()
        recording = Recording()
        recording.sample(recording.context("guest"), recording.location(KERNEL, 0, 0x201000))
        self.save(recording)

    def test_size_of_a_list(self):
        self.write("perf.data", pipe())
        self.output(f"truncate -s {256 * MIB + 1} list")
        for command in "report", "import perf.data -o imported":
            self.refuses(f"{command} --kallsyms list", "over the limit of 256 MiB")

    def test_modules_in_a_list(self):
        def put(modules):
            self.write("list", b"201000 T start\n" +
                       b"".join(b"300000 t f\t[m%d]\n" % n for n in range(modules)))

        put(4096)
        self.assertIn("start", self.accepts("report --kallsyms list"))
        for modules in 4097, 200000:
            put(modules)
            self.refuses("report --kallsyms list", "over 4096 modules")

    def build(self, name="start"):
        self.write("a.s", f"{name}: nop\n".encode())
        self.output("cc -nostdlib -static -Wl,-e0,-Ttext=0x201000 a.s -o kernel")
        return bytearray((self.folder / "kernel").read_bytes())

    def test_counts_in_an_elf_header(self):
        for at, count in (56, 257), (60, 0):  # Segments; and sections, where 0 stands for many.
            program = self.build()
            struct.pack_into("<H", program, at, count)
            self.write("kernel", program)
            self.refuses("report --vmlinux kernel", "over 256 segments or 65,279 sections")

    def test_size_of_a_symbol_table(self):
        program = self.build()
        self.assertIn("start", self.accepts("report --vmlinux kernel"))
        first, = struct.unpack_from("<Q", program, 40)
        symtab = next(at for at in range(first, len(program), 64) if program[at + 4] == 2)
        struct.pack_into("<Q", program, symtab + 32, 24 * (512 * MIB // 24 + 1))
        self.write("kernel", program)
        self.output("truncate -s 600M kernel")
        self.refuses("report --vmlinux kernel", "symbol table of over 512 MiB")

    def test_length_of_a_name(self):
        for length, is_named in (16383, True), (16384, False):
            self.build("x" * length)
            self.assertEqual("xxx" in self.accepts("report --vmlinux kernel"), is_named)
