# SPDX-License-Identifier: GPL-2.0-or-later
"""A recording that switches files, steps aside and comes back."""

import json
import subprocess

import scenario


class AlwaysOn(scenario.Scenario):
    guests = ["name=one1,type=pvh,run=/files/marked 1 long", "name=two2,type=pv,run=/files/marked 2 long"]
    command = ["/files/always-on"]

    def read(self, path, *arguments):
        result = subprocess.run([scenario.BUILD / "domprof", *arguments, "--format", "json", "-i", path],
                                check=True, capture_output=True, text=True)
        self.assertEqual(result.stderr, "")
        return result.stdout

    def test_each_file_is_whole_and_the_next_begins_where_it_ends(self):
        reports = [json.loads(self.read(path, "report")) for path in sorted((self.out / "series").iterdir())]
        self.assertGreaterEqual(len(reports), 2)
        for report in reports:
            for cpu in report["cpus"]:
                self.assertEqual(cpu["taken"], cpu["delivered"] + cpu["lost"] + cpu["skipped"], cpu)
        for report, following in zip(reports, reports[1:]):
            self.assertLess(report["start_unix_ns"], following["start_unix_ns"])
            self.assertGreater(report["start_unix_ns"] + report["duration_ns"] + 10**8, following["start_unix_ns"])

    def test_each_file_has_its_own_names(self):
        for path in sorted((self.out / "series").iterdir())[:-1]:
            samples = [json.loads(line) for line in self.read(path, "script").splitlines()]
            self.assertLess(self.assert_truthful(samples, 50), 0.01)
            self.assertIn("[xen]", {sample["dso"] for sample in samples})

    def test_two_busy_guests_on_one_cpu_wait_half_of_the_time(self):
        report = json.loads(self.read(self.out / "series", "report"))
        self.show(report["waiting"])
        self.assertEqual({row["domain"] for row in report["waiting"]}, {"one1", "two2"})
        for row in report["waiting"]:
            self.assertAlmostEqual((row["running_ns"] + row["waiting_ns"]) / report["duration_ns"], 1, delta=0.15)
            self.assertGreater(row["waiting_ns"] / report["duration_ns"], 0.35)

    def test_only_its_own_oldest_files_are_deleted(self):
        names = {path.name for path in (self.out / "pruned").iterdir()}
        self.assertEqual(len(names), 4, names)
        self.assertIn("service.data.notes", names)
        self.assertNotIn("service.data.20200101T000000.000Z", names)

    def test_it_steps_aside_and_comes_back(self):
        self.assertIn("steps aside", self.text("doctor.out"))
        self.assertEqual(int(self.text("paused.status")), 0)
        self.assert_no_live_patch("paused.out")
        self.assertEqual(int(self.text("visitor.status")), 0)
        self.assertEqual(set(self.rows("visitor", "domain")), {"two2"})
        self.assertEqual(self.text("service.err").count("stepping aside"), 2)
        self.assertEqual(self.text("service.err").count("was removed"), 0 if scenario.BUILT_IN else 1)
        self.assertEqual(int(self.text("service.status")), 0)

    def test_top_follows_it(self):
        self.assertEqual(int(self.text("top.status")), 0, self.text("top.err"))
        self.assertIn("one1", self.text("top.out"))
