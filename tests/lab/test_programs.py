# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs, against perf inside the same guest at the same time; and a guest's module."""

import re

import scenario
from scenario import UNKNOWN


class RealPrograms(scenario.Scenario):
    guests = ["name=programs,type=pvh,programs=xz+sqlite3+python3+perf,run=/files/programs-guest"]
    command = ["/files/programs"]

    def shares_by_perf(self, program):
        rows = re.findall(rf"^perf: {program} \| *(\d+) *\|\[\.\] (.*?)\s*$",
                          self.text("lab-logs/guest-programs.log"), re.MULTILINE)
        total = sum(int(count) for count, _ in rows)
        self.assertGreater(total, 1000)
        return {name: 100 * int(count) / total for count, name in rows}

    def test_the_top_ten_symbols_agree_with_perfs(self):
        for program in "xz", "sqlite3", "python3":
            theirs = self.shares_by_perf(program)
            ours = self.rows("programs", "sym", "--domain", "programs", "--comm", program, "--mode", "user")
            top = {name for shares in (theirs, ours) for name in sorted(shares, key=shares.get)[-10:]}
            gaps = {name: abs(ours.get(name, 0) - theirs.get(name, 0)) for name in top}
            self.show(f"{program}: at most {max(gaps.values()):.1f} points apart; "
                      f"{theirs.get(UNKNOWN, 0):.0f}% have no symbol for perf")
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
