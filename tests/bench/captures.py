# SPDX-License-Identifier: GPL-2.0-or-later
"""Real perf captures of real programs, made once and kept in the build folder."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
DOMPROF = BUILD / "domprof"
FOLDER = BUILD / "captures"
SAMPLES = 2_000_000
PERIOD_NS = 20_000
LEAST_NS = 10**10  # A small capture has a longer period, as a round of a workload takes seconds.

# Each is a shell command that takes a few seconds, in an empty folder.
WORKLOADS = {
    # Many short processes, and a very large program without frame pointers.
    "gcc": f"""ls {ROOT}/decode/*/*.c | shuf -n 8 | while read -r source; do
                   gcc -std=gnu23 -O2 -g -D_GNU_SOURCE -I{ROOT} -I{ROOT}/include -w -c "$source" -o out.o \
                       $(pkg-config --cflags glib-2.0 json-c) 2>/dev/null || :
               done""",
    # Frame pointers throughout, so deep and varied stacks.
    "go": 'GOCACHE="$PWD/cache" GOMAXPROCS=1 go vet container/... text/template >/dev/null 2>&1',
    "python": """/usr/bin/python3 -c 'if 1:
                     import ast, difflib, glob, json, re
                     for path in sorted(glob.glob("/usr/lib/python3*/*.py"))[:40]:
                         text = open(path, errors="replace").read()
                         again = ast.unparse(ast.parse(text))
                         json.loads(json.dumps(sorted(re.findall(r"\\w+", text))))
                         list(difflib.unified_diff(text.split("\\n"), again.split("\\n")))'""",
    # Much time in the kernel, whose stacks are whole.
    "files": """tar -C /usr -c include | tar -x && grep -rc define include >/dev/null &&
                sqlite3 rows.db 'create table t as select value, hex(randomblob(20)) h
                                 from generate_series(1, 100000); create index i on t(h)' &&
                xz -1 rows.db""",
}


def repeat(command, cpu_seconds):
    while sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) < cpu_seconds:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(command, shell=True, cwd=folder, check=True)


def period_ns(samples):
    return max(PERIOD_NS, LEAST_NS // samples)


def capture(workload, samples=SAMPLES):
    """The path of a perf.data with stacks and about that many samples."""
    path = FOLDER / f"{workload}-{samples}.perf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        part = path.with_suffix(".part")
        subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", "-c", str(period_ns(samples)), "-g", "-N",
                        "-m", "2048", "-o", part, "--", sys.executable, "-B", __file__, workload,
                        str(samples)], check=True)
        part.rename(path)
    return path


def ibs_capture(samples=SAMPLES):
    """A folder with a perf.data of op samples from the lab's model of IBS, and the names for it."""
    folder = FOLDER / f"ibs-{samples}"
    if not folder.exists():
        part = folder.with_suffix(".part")
        shutil.rmtree(part, ignore_errors=True)
        (part / "files").mkdir(parents=True)
        for program in (*map(shutil.which, ("perf", "xz", "sqlite3")), BUILD / "lab-files/culprit",
                        Path(__file__).with_name("record-ibs")):
            shutil.copy(program, part / "files")
        subprocess.run([ROOT / "tests/lab/run", "--no-xen", "6.1", "--timeout", "3000", "--files",
                        part / "files", "--out", part, "--", "/files/record-ibs", str(samples)],
                       check=True)
        (part / "lib").symlink_to("/lib")
        part.rename(folder)
    return folder


def import_ibs(samples, recording):
    folder = ibs_capture(samples)
    subprocess.run([DOMPROF, "import", folder / "perf.data", "--kallsyms", folder / "kallsyms", "--symfs", folder,
                    "-o", recording], check=True, stderr=subprocess.DEVNULL)


def _report(recording, *options):
    return json.loads(subprocess.run([DOMPROF, "report", "-i", recording, "--format", "json", "--limit", "2", *options],
                                     check=True, stdout=subprocess.PIPE).stdout)


def count_samples(recording):
    return _report(recording, "-s", "mode")["samples"]


def top_symbol(recording):
    rows = _report(recording, "-s", "sym", "--mode", "user")["rows"]
    return next(row["sym"] for row in rows if row["sym"] != "[unknown]")


if __name__ == "__main__":
    repeat(WORKLOADS[sys.argv[1]], int(sys.argv[2]) * period_ns(int(sys.argv[2])) / 1e9)
