# SPDX-License-Identifier: GPL-2.0-or-later
"""Ground truth: a task's address says which guest and thread it is."""

import scenario
from scenario import UNKNOWN, mark


class GroundTruth(scenario.Scenario):
    guests = [
        "name=mixed1,type=pv,kernel=6.1,vcpus=2,run=/files/truth-guest",
        "name=mixed2,type=pvh,kernel=6.12,vcpus=2,append=pti=on,run=/files/truth-guest",
        "name=brief3,type=pvh,kernel=6.1,run=/files/truth-guest",
        "name=brief4,type=pv,kernel=6.12,run=/files/truth-guest",
    ]
    command = "/files/truth 100000 -F 3000".split()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.all = cls.samples("truth")

    def test_no_sample_has_the_wrong_domain_or_task(self):
        self.assertLessEqual(self.assert_truthful(self.all, 100_000), 0.01)
        self.assertEqual({mark(sample)[0] for sample in self.all if mark(sample)}, {1, 2, 3, 4})

    def test_brief_processes_are_among_them(self):
        times, seen = {}, set()
        for sample in self.all:
            task = sample["domain"], sample["tid"]
            times.setdefault(task, []).append(sample["time_ns"])
            if mark(sample) and sample["tid"] != UNKNOWN:
                seen.add(task)
        brief = [task for task in seen if max(times[task]) - min(times[task]) < 20e6]
        self.show(f"{len(brief)} processes lived under 20 ms")
        self.assertGreater(len(brief), 100)

    def test_every_sample_is_accounted_for(self):
        self.assert_whole("truth")


class ComingsAndGoings(scenario.Scenario):
    guests = ["name=again1,type=pvh,run=/files/truth-guest",
              "name=doomed2,type=pv,run=/files/truth-guest"]
    lab_options = ["--later-guest", "name=late3,type=pvh,kernel=6.12"]
    command = ["/files/comings-and-goings"]

    def test_every_life_keeps_its_names(self):
        lives = {(row["domain"], row["domid"])
                 for row in self.report("lives", "domain,domid", "--comm", "long")["rows"]}
        self.assertEqual(lives, {("again1", 1), ("doomed2", 2), ("late3", 3), ("again1", 4)})
        self.assertEqual(set(self.rows("lives", "domain")),
                         {"again1", "doomed2", "late3", "Domain-0", "idle"})

    def test_attribution_holds_throughout(self):
        self.assertLessEqual(self.assert_truthful(self.samples("lives"), 1000), 0.01)

    def test_a_booting_kernel_is_named(self):
        self.assertIn("swapper/0", self.rows("lives", "comm", "--domid", "3"))
        self.assertGreater(self.rows("lives", "dso", "--domid", "3", "--mode", "kernel")["[kernel]"], 25)

    def test_no_zombie_is_left(self):
        self.assertEqual([line.split()[0] for line in self.text("domains").splitlines()],
                         ["Name", "Domain-0"])
        self.assert_whole("lives")
        self.assert_no_live_patch("lives.livepatches")
