# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the IBS decoder to perf's, and to published samples from real processors."""

import csv
import json
import os
import random
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

DOMPROF = Path(os.environ.get("DOMPROF", "build/domprof")).resolve()
# A table of registers from real processors, with their published decoding. It is not ours to ship.
PUBLISHED = os.environ.get("DOMPROF_PUBLISHED_REGISTERS")
SAMPLES = 100_000

# Family, model and CPUID Fn8000_001B EAX.
K10, ZEN2, MILAN, ZEN4 = (0x10, 4, 0x1f), (0x17, 0x31, 0x3ff), (0x19, 1, 0x3ff), (0x19, 0x11, 0xbff)

PMU_TYPES = {"op": 20, "fetch": 21}
REGISTERS = {
    "op": ["IbsOpCtl", "IbsOpRip", "IbsOpData", "IbsOpData2", "IbsOpData3", "IbsDcLinAd",
           "IbsDcPhysAd", "IbsBrTarget"],
    "fetch": ["IbsFetchCtl", "IbsFetchLinAd", "IbsFetchPhysAd", "IcIbsExtdCtl"],
}
OUR_NAMES = {
    "OpReturn": "Return", "OpBrnTaken": "BrnTaken", "OpBrnMisp": "BrnMisp",
    "FetchOcMiss": "OcMiss", "FetchL3Miss": "L3Miss", "IbsItlbRefillLat": "ItlbRefillLat",
    "IbsDCLinAd": "IbsDcLinAd", "IbsDCPhysAd": "IbsDcPhysAd",
}
MEMORY_FIELDS = """DcL1TlbMiss DcL2TlbMiss DcL1TlbHit2M DcL1TlbHit1G DcL2TlbHit2M DcL2TlbHit1G
    DcMiss DcMisAcc DcWcMemAcc DcUcMemAcc DcLockedOp DcMissNoMabAlloc DcLinAddrValid DcPhyAddrValid
    L2Miss SwPf OpMemWidth OpDcMissOpenMemReqs DcMissLat TlbRefillLat IbsDcLinAd IbsDcPhysAd
    DataSrc RmtNode CacheHitSt""".split()

PERF_FIELD = re.compile(r"\b([A-Z]\w+) +(\d+)(?=[ =\n]|[KMG]B)")
PERF_ADDRESS = re.compile(r"^(Ibs\w+):\s+([0-9a-f]{16})$", re.M)


def header_string(text):
    return struct.pack("<I64s", 64, text.encode())


def write_perf_data(path, processor, samples):
    """Writes (unit, registers) pairs as `perf record -R` does on such a processor."""
    family, model, caps = processor
    features = {
        6: header_string("x86_64"),
        9: header_string(f"AuthenticAMD,{family},{model},0"),
        16: struct.pack("<I", 2) + b"".join(struct.pack("<I", number) + header_string("ibs_" + unit)
                                            for unit, number in PMU_TYPES.items()),
    }
    if caps & 1 << 11:
        features[31] = struct.pack("<II", 1, 1) + b"".join(
            map(header_string, ["zen4_ibs_extensions", "1", "ibs_op"]))

    # A sample has its identifier, address, task, time and raw data.
    sample_type, head_bytes, attr_bytes = 0x10407, 104, 144
    with open(path, "wb") as file:
        file.seek(head_bytes)
        ids_at = head_bytes + len(PMU_TYPES) * attr_bytes
        for place, number in enumerate(PMU_TYPES.values()):
            file.write(struct.pack("<IIQQQ96xQQ", number, 128, 0, 4096, sample_type,
                                   ids_at + 8 * place, 8))
        file.write(struct.pack("<2Q", *PMU_TYPES.values()))
        data_at = file.tell()
        for time_ns, (unit, registers) in enumerate(samples, 1):
            count = len(registers)
            file.write(struct.pack(f"<IHHQQIIQII{count}Q", 9, 2, 48 + 8 * count, PMU_TYPES[unit],
                                   registers[1], 1, 1, time_ns, 4 + 8 * count, caps, *registers))
        data_bytes = file.tell() - data_at
        feature_at = file.tell() + 16 * len(features)
        for feature in features.values():
            file.write(struct.pack("<QQ", feature_at, len(feature)))
            feature_at += len(feature)
        file.writelines(features.values())
        file.seek(0)
        file.write(struct.pack("<8s6Q16xQ", b"PERFILE2", head_bytes, attr_bytes, head_bytes,
                               ids_at - head_bytes, data_at, data_bytes,
                               sum(1 << bit for bit in features)))


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def random_sample(generator):
    """Any bits at all, but for En and Val, without which perf skips a sample."""
    unit = "op" if generator.random() < 0.7 else "fetch"
    registers = [generator.getrandbits(64) for _ in REGISTERS[unit]]
    registers[0] |= 3 << 17 if unit == "op" else 3 << 48
    return unit, registers


def in_our_terms(fields, processor):
    """perf shows sizes in bytes, where domprof gives the bit field."""
    fields = {OUR_NAMES.get(name, name): value for name, value in fields.items()}
    if "OpMemWidth" in fields:
        fields["OpMemWidth"] = fields["OpMemWidth"].bit_length()
    if "L1TlbPgSz" in fields:
        sizes = [4, 16, 2, 1] if processor == MILAN else [4, 2, 1]
        fields["L1TlbPgSz"] = sizes.index(fields["L1TlbPgSz"])
    for name in "IbsDcPhysAd", "IbsFetchPhysAd":
        if name in fields:
            fields[name] = hex(int(fields[name], 16) % (1 << 52))
    return fields


def invalid_op_fields(fields, processor):
    """The fields that perf prints although they are not valid."""
    if not fields["LdOp"] and not fields["StOp"]:
        return MEMORY_FIELDS
    invalid = []
    source = fields.get("DataSrc")
    uncached = fields["DcUcMemAcc"]
    if uncached:
        invalid += ["DcMiss", "L2Miss"]
    if uncached or not fields["LdOp"] or not fields["DcMiss"]:
        invalid += ["DcMissLat"]
    if not fields["LdOp"] or not (source == 7 if uncached else
                                  fields["DcMiss"] and fields.get("L2Miss")):
        invalid += ["DataSrc", "RmtNode", "CacheHitSt"]
    if not source:
        invalid += ["RmtNode"]
    if processor == MILAN:
        invalid += ["CacheHitSt"]
    if not fields["DcLinAddrValid"]:
        invalid += ["DcL1TlbMiss", "DcL2TlbMiss"] + ["IbsDcPhysAd"] * (processor == ZEN4)
    if processor == ZEN4 and not fields["DcPhyAddrValid"]:
        invalid += ["TlbRefillLat"]
    return invalid


def valid_part(fields, processor):
    invalid = invalid_op_fields(fields, processor) if "LdOp" in fields else []
    return {name: value for name, value in fields.items() if name not in invalid}


def read_perf_sample(dump, registers, processor):
    fields = {name: int(value) for name, value in PERF_FIELD.findall(dump)}
    fields.update((name, hex(int(value, 16))) for name, value in PERF_ADDRESS.findall(dump))
    fields = in_our_terms(fields, processor)
    # perf leaves out some fields that are zero, and has no number for what is reserved.
    if "LdOp" in fields:
        fields.setdefault("OpMemWidth", 0)
        if "ibs_op_data2" in dump and "DataSrc" not in fields:
            source = registers[3] & 7 | (registers[3] >> 3 & 0x18 if processor == ZEN4 else 0)
            fields["DataSrc"] = source if source > 12 else 0
    else:
        fields.setdefault("ItlbRefillLat", registers[3] & 0xffff)
        if "L1TlbPgSz RESERVED" in dump:
            fields["L1TlbPgSz"] = 3
    return valid_part(fields, processor)


class DecoderTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.capture = Path(folder.name, "perf.data")

    def decode(self, processor, samples):
        recording = self.capture.with_name("domprof.data")
        write_perf_data(self.capture, processor, samples)
        output_of(DOMPROF, "import", self.capture, "-o", recording)
        lines = output_of(DOMPROF, "script", "-i", recording, "--format", "json").splitlines()
        self.assertEqual(len(lines), len(samples))
        return (json.loads(line)["ibs"] for line in lines)

    def compare_with_perf(self, processor):
        generator = random.Random(sum(processor))
        samples = [random_sample(generator) for _ in range(SAMPLES)]
        decoded = self.decode(processor, samples)
        dump = output_of("perf", "report", "-D", "-i", self.capture)
        dumps = re.split(r"\nibs_(?:op|fetch)_ctl:", dump)[1:]
        self.assertEqual(len(dumps), SAMPLES)
        for (_, registers), ours, theirs in zip(samples, decoded, dumps):
            theirs = theirs[:theirs.index("\n\n") + 1]
            expected = read_perf_sample(theirs, registers, processor)
            if ours != expected:
                self.assertEqual(ours, expected, theirs)

    def test_zen2_agrees_with_perf(self):
        self.compare_with_perf(ZEN2)

    def test_zen3_with_errata_agrees_with_perf(self):
        self.compare_with_perf(MILAN)

    def test_zen4_agrees_with_perf(self):
        self.compare_with_perf(ZEN4)

    @unittest.skipUnless(PUBLISHED, "DOMPROF_PUBLISHED_REGISTERS names no table of real samples")
    def test_published_samples(self):
        samples = {}
        with open(PUBLISHED, encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                if row["sample"] != "not-a-sample":
                    samples.setdefault(row["sample"], []).append(row)
        self.assertTrue(samples)
        for name, rows in samples.items():
            with self.subTest(name):
                self.check_published(rows)

    def check_published(self, rows):
        cpu = rows[0]["cpu"]
        processor = K10 if "family 10h" in cpu else ZEN4 if "extensions present" in cpu else ZEN2
        raw = {row["register"]: int(row["raw"], 16) for row in rows}
        unit = "op" if "IbsOpCtl" in raw else "fetch"
        names = REGISTERS[unit][:-1] if processor == K10 else REGISTERS[unit]
        ours, = self.decode(processor, [(unit, [raw.get(name, 0) for name in names])])

        text = " ".join(row["decoded_by_source"] for row in rows)
        published = {name: int(value) for name, value in re.findall(r'(\w+)="?(\d+)', text)
                     if name[0].isupper()}
        published = in_our_terms(published, processor)
        valid = valid_part(published, processor)
        self.assertEqual({name: ours[name] for name in published if name in ours}, valid)

        # The oldest samples were published as bare registers; their addresses vouch for each other.
        self.assertEqual(ours["MaxCnt"], published.get("MaxCnt", 100_000))
        for linear, physical in ("IbsFetchLinAd", "IbsFetchPhysAd"), ("IbsDcLinAd", "IbsDcPhysAd"):
            if physical in ours:
                self.assertEqual(int(ours[linear], 16), raw.get(linear, 0))
                self.assertEqual(int(ours[physical], 16), raw[physical])
                self.assertEqual(ours[linear][-3:], ours[physical][-3:])
        if unit == "op" and not ours["LdOp"]:
            self.assertNotIn("DcMissLat", ours)


if __name__ == "__main__":
    unittest.main()
