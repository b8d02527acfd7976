# SPDX-License-Identifier: GPL-2.0-or-later
"""Imports real captures of several programs, and compares the result with perf's own reading."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

DOMPROF = Path(os.environ.get("DOMPROF", "build/domprof")).resolve()
UNKNOWN = "[unknown]"

WORKLOAD = """
seq 100000 | xz -T2 --block-size=200k >/dev/null &
python3 -c 'import json, time
for i in range(30000): json.loads(json.dumps([i, time.time()]))' &
seq 100000 | sort -R >/dev/null
for i in $(seq 40); do ls / >/dev/null; done
wait
"""

PERF_SAMPLE = re.compile(r" *(.*?) +(\d+) +(\d+)\.(\d{9}): +([0-9a-f]+) (.*) \((.*)\)")
PERF_FRAME = re.compile(r"\s+[0-9a-f]+ (.*?)(?:\+0x([0-9a-f]+))? \((.*)\)")


def our_dso(name):
    return "[kernel]" if name == "[kernel.kallsyms]" else name


class Import(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        if not shutil.which("perf"):
            self.skipTest("perf is not installed")
        probe = self.run_in_folder("perf record -N -e cpu-clock -o /dev/null true")
        if probe.returncode != 0:
            self.skipTest(f"the kernel does not let perf record: {probe.stderr.strip()}")

    def run_in_folder(self, command):
        # perf's cache goes to HOME, and its settings come from there.
        variables = {"HOME": str(self.folder), "DOMPROF": str(DOMPROF), "WORKLOAD": WORKLOAD,
                     "DEBUGINFOD_URLS": ""}
        return subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=self.folder,
                              env=os.environ | variables, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace", check=False)

    def output(self, command):
        result = self.run_in_folder(command)
        self.assertEqual(result.returncode, 0, f"{command}: {result.stderr}")
        return result.stdout

    def record(self, options, rest=""):
        self.output(f'perf record -e cpu-clock -F 2000 -g {options} -- sh -c "$WORKLOAD" {rest}')

    def our_samples(self):
        return [json.loads(line)
                for line in self.output('"$DOMPROF" script --format json').splitlines()]

    def perf_samples(self):
        """Maps (tid, time since the first sample) to (comm, dso, sym)."""
        text = self.output("perf script -i perf.data -G --ns -F comm,tid,time,ip,sym,dso")
        rows = [PERF_SAMPLE.fullmatch(line).groups() for line in text.splitlines()]
        start_ns = min(int(row[2] + row[3]) for row in rows)
        return {(int(tid), int(seconds + ns) - start_ns): (comm, our_dso(dso), sym)
                for comm, tid, seconds, ns, _, sym, dso in rows}

    def assert_counts_equal_perfs(self):
        theirs = self.perf_samples()
        ours = self.our_samples()
        self.assertEqual(len(ours), len(theirs))

        # perf 6.1 takes PLT entries to be in the order of their relocations, or to be part of
        # _init, and knows no .plt.got. Their names are checked against objdump below.
        for sample in ours:
            key = sample["tid"], sample["time_ns"]
            comm, dso, sym = theirs[key]
            if sample["sym"].endswith("@plt") or (
                    sample["sym"] == UNKNOWN and (sym.endswith("@plt") or sym == "_init")):
                theirs[key] = comm, dso, sample["sym"]

        report = json.loads(self.output('"$DOMPROF" report -s comm,dso,sym --format json'))
        counts = Counter({(row["comm"], row["dso"], row["sym"]): row["samples"]
                          for row in report["rows"]})
        expected = Counter(theirs.values())
        self.assertEqual((counts - expected, expected - counts), (Counter(), Counter()))
        self.assertLessEqual({"xz", "python3", "sort"}, {comm for comm, _, _ in counts})
        self.assertGreater(len({sym for _, dso, sym in counts if dso.startswith("/")}), 10)

    def test_a_capture_of_one_task_has_no_cpu(self):
        self.output("perf record -e cpu-clock -F 2000 -o perf.data -- sh -c 'seq 3000000 >/dev/null'")
        self.output('"$DOMPROF" import perf.data')
        self.assertEqual({sample["cpu"] for sample in self.our_samples()}, {UNKNOWN})

    def test_plain_counts(self):
        self.record("-o perf.data")
        self.output('"$DOMPROF" import perf.data')
        self.assert_counts_equal_perfs()

    # In the next two forms perf records no build-id for the kernel.
    def test_piped_counts(self):
        self.record("-o -", '| tee perf.data | "$DOMPROF" import - --kallsyms /proc/kallsyms')
        self.assert_counts_equal_perfs()
        piped = self.our_samples()
        self.output('"$DOMPROF" import perf.data --kallsyms /proc/kallsyms')
        self.assertEqual(self.our_samples(), piped)

    def test_zstd_counts(self):
        self.record("-z -o perf.data")
        self.output('"$DOMPROF" import perf.data --kallsyms /proc/kallsyms')
        self.assert_counts_equal_perfs()

    def test_callers(self):
        self.record("--buildid-mmap -o perf.data")
        self.output('"$DOMPROF" import perf.data')
        ours = {(sample["tid"], sample["time_ns"]): sample["stack"]
                for sample in self.our_samples()}
        text = self.output("perf script -i perf.data --no-inline --ns -F tid,time,ip,sym,symoff,dso")
        samples = [block.strip("\n").splitlines() for block in text.split("\n\n") if block.strip()]
        heads = [lines[0].replace(".", "").replace(":", "").split() for lines in samples]
        start_ns = min(int(time_ns) for _, time_ns in heads)
        compared = 0
        for (tid, time_ns), lines in zip(heads, samples):
            stack = ours[int(tid), int(time_ns) - start_ns]
            self.assertEqual(len(stack), max(len(lines) - 1, 1))
            for frame, line in zip(stack[1:], lines[2:]):
                sym, offset, dso = PERF_FRAME.fullmatch(line).groups()
                # perf names the byte after a call, and keeps a task's mappings past an exec.
                if offset not in (None, "0") and frame["sym"] != UNKNOWN and "@plt" not in frame["sym"]:
                    self.assertEqual((frame["dso"], frame["sym"]), (our_dso(dso), sym))
                    compared += 1
        self.assertGreater(compared, 20)

    def test_group_members_get_their_samples(self):
        self.output("perf record -e '{cpu-clock,page-faults}:S' -o perf.data -- python3 -c "
                    "'[bytearray(50000) for i in range(3000)]' && \"$DOMPROF\" import perf.data")
        theirs = Counter(line.strip(" :")
                         for line in self.output("perf script -i perf.data -F event").splitlines())
        ours = Counter(sample["event"] for sample in self.our_samples())
        self.assertEqual(len(ours), 2)
        self.assertEqual(sorted(ours.values()), sorted(theirs.values()))

    def test_plt_names_are_objdumps(self):
        # Some processors never take an interrupt in passing through a stub, so these jump to themselves.
        (self.folder / "calls.c").write_text("""
            #include <ctype.h>
            #include <unistd.h>
            static void spin(int (*stub)(int))
            {
                char *next = (char *)stub + 6; /* After jmp *slot(%rip). */
                *(void **)(next + ((int *)next)[-1]) = stub;
                ualarm(200000, 0);
                stub(0);
            }
            int main(int argc, char **) { spin(argc > 1 ? toupper : tolower); }""")
        self.output("cc -std=gnu23 -fno-pie -no-pie -fcf-protection=none -Wl,-z,lazy -o calls calls.c && "
                    "perf record -e cpu-clock -o perf.data sh -c './calls; ./calls upper; :' && "
                    '"$DOMPROF" import perf.data')
        stubs = {int(address, 16): name for address, name in re.findall(
            r"^([0-9a-f]+) <(\w+@plt)>:", self.output("objdump -d calls"), re.MULTILINE)}
        hits = [(sample["sym"], stubs[int(sample["ip"], 16)])
                for sample in self.our_samples() if int(sample["ip"], 16) in stubs]
        self.assertEqual({theirs for _, theirs in hits}, {"tolower@plt", "toupper@plt"})
        self.assertEqual([ours for ours, _ in hits], [theirs for _, theirs in hits])
