# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs, against perf inside the same guest at the same time; and a guest's module."""

import re
from collections import Counter
from pathlib import Path

import scenario
from scenario import UNKNOWN


class RealPrograms(scenario.Scenario):
    guests = ["name=programs,type=pvh,programs=xz+sqlite3+python3+perf,run=/files/programs-guest"]
    command = ["/files/programs"]

    def places_by_perf(self, program):
        rows = re.findall(rf"^perf: {program} (\d+) (\S+) (\S+)",
                          self.text("lab-logs/guest-programs.log"), re.MULTILINE)
        return [(dso, int(name, 16) if name.startswith("0x") else name, int(count))
                for count, dso, name in rows]

    def our_places(self, program):
        for row in self.report("programs", "dso,sym,symoff", "--domain", "programs", "--comm", program,
                               "--mode", "user")["rows"]:
            offset = int(row["symoff"].rpartition("0x")[2], 16)
            yield (Path(row["dso"]).name, offset & ~0xFF if row["sym"] == UNKNOWN else row["sym"],
                   row["samples"])

    def shares(self, places):
        """libc counts as one, since this machine may have debug symbols for it that the guest lacks."""
        counts = Counter()
        for dso, name, count in places:
            counts["libc" if dso.startswith("libc.") else name] += count
        self.assertGreater(counts.total(), 1000)
        return Counter({name: 100 * count / counts.total() for name, count in counts.items()})

    def test_the_top_ten_symbols_agree_with_perfs(self):
        # Debian strips its programs, so a block of code without a symbol counts as one.
        for program in "xz", "sqlite3", "python3":
            theirs, ours = self.shares(self.places_by_perf(program)), self.shares(self.our_places(program))
            gaps = {name: abs(ours[name] - theirs[name])
                    for shares in (theirs, ours) for name, _ in shares.most_common(10)}
            self.show(f"{program}: at most {max(gaps.values()):.1f} points apart")
            self.assertLessEqual(max(gaps.values()), 3, (program, gaps))

    def test_every_sample_in_them_has_a_file(self):
        files = self.rows("programs", "dso", "--domain", "programs", "--comm", "xz,sqlite3,python3",
                          "--mode", "user")
        self.assertLess(files.get(UNKNOWN, 0), 1)

    def test_an_unloaded_module_keeps_its_samples(self):
        rows = self.report("programs", "dso,sym", "--domain", "module", "--mode", "kernel")["rows"]
        in_modules = [row for row in rows if row["dso"] not in ("[kernel]", UNKNOWN)]
        self.assertEqual((in_modules[0]["dso"], in_modules[0]["sym"]), ("[wp512]", "wp512_process_buffer"))
        self.assertLess(sum(row["samples"] for row in in_modules if row["dso"] not in ("[wp512]", "[tcrypt]")), 5)
