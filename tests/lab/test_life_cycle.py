# SPDX-License-Identifier: GPL-2.0-or-later
"""Xen and its guests come to no harm, whatever the agent, an operator or a guest does.

With LAB_THOROUGH=1 the kills, cycles and random input run to their full counts.
"""

import collections
import itertools
import json
import os
import subprocess
import unittest

import scenario
from scenario import UNKNOWN, mark, needs_live_patch

THOROUGH = os.environ.get("LAB_THOROUGH") == "1"
SEED = 1
KILLS, WARM_CYCLES, CYCLES, SCRIBBLE_ROUNDS = (100, 10, 100, 30) if THOROUGH else (12, 3, 6, 3)

# A sampler that is built in cannot be unloaded. Unloading one that is not closes its session.
ENDINGS = [["close"]] if scenario.BUILT_IN else [["close", "unload"], ["unload"]]
ORDERS = [",".join(order) for ending in ENDINGS[:None if THOROUGH else 1]
          for release in ("unmap", "die") for order in itertools.permutations([*ending, release])]

# test_operations has the twin replace a sampler that runs the timer.
PATCHES = [] if scenario.BUILT_IN else ["fix", "twin"] if THOROUGH else ["fix"]


class Abuse(scenario.Scenario):
    guests = ["name=busy1,type=pvh,run=/files/marked 1 long"]
    lab_options = ["--xen-append", "nmi=fatal", "--timeout", "3000" if THOROUGH else "600"]
    command = ["/files/abuse", *map(str, (SEED, KILLS, CYCLES, SCRIBBLE_ROUNDS)), *ORDERS]

    def results(self, step, count):
        """The lines of JSON from a step that must have succeeded."""
        self.assertEqual(int(self.text(f"{step}.status")), 0, self.text(f"{step}.err"))
        results = [json.loads(line) for line in self.text(f"{step}.out").splitlines()]
        self.assertEqual(len(results), count)
        return results

    def test_sampling_stops_within_a_second_of_a_kill(self):
        kills = self.results("kills", KILLS)
        outlived = [kill["sampled_on_us"] for kill in kills if kill["sampled_on_us"]]
        victims = dict(collections.Counter(kill["victim"] for kill in kills))
        self.show(f"{KILLS} kills {victims}; sampling outlived {len(outlived)}, "
                  f"by at most {max(outlived, default=0) // 1000} ms")
        for kill in kills:
            self.assertLess(kill["sampled_on_us"], 1e6, kill)
            self.assertEqual(kill["taken_later"], kill["taken"], kill)
        self.assertTrue(any(kill["taken"] for kill in kills), "no kill left a session to watch")

    def test_a_killed_recording_reads_up_to_its_last_second(self):
        gaps_us = []
        for kill in self.results("kills", KILLS):
            name, end_us = f"kill-{kill['number']}", kill["end_unix_us"]
            if end_us - kill.get("sampling_unix_us", end_us) > 1e6:
                start_ns = self.report(name, "cpu")["start_unix_ns"]
                gaps_us.append(end_us - (start_ns + self.samples(name)[-1]["time_ns"]) // 1000)
                self.assertLess(gaps_us[-1], 1e6, kill)
            elif (self.out / f"{name}.data").exists():
                try:
                    self.domprof("report", name)
                except subprocess.CalledProcessError as refusal:
                    # Only a file that was cut before its header may be refused.
                    self.assertNotIn("sampling_unix_us", kill, refusal.stderr)
                    self.assertEqual((refusal.returncode, refusal.stderr.count("\n")), (1, 1), kill)
        self.assertTrue(gaps_us, "no recording lasted a second")
        self.show(f"{len(gaps_us)} lasted over a second, and lack at most {max(gaps_us) // 1000} ms")

    def test_the_next_record_works(self):
        for kill in self.results("kills", KILLS):
            self.assertEqual((kill["next_status"], kill["left_by_next"]), (0, 0), kill)
            self.assert_whole(f"next-{kill['number']}")

    def test_doctor_cleans_up(self):
        kills = [kill for kill in self.results("kills", KILLS) if "doctor_status" in kill]
        for kill in kills:
            self.assertEqual((kill["doctor_status"], kill["left_by_doctor"]), (0, 0), kill)
        self.assertTrue(any(kill["left_by_kill"] for kill in kills), "there was nothing to clean")

    def test_loading_and_unloading_leaks_nothing(self):
        free_pages = self.results("cycles", CYCLES)
        self.show(f"{free_pages[WARM_CYCLES - 1]} free pages after cycle {WARM_CYCLES}, "
                  f"{free_pages[-1]} after cycle {CYCLES}")
        self.assertGreaterEqual(free_pages[-1], free_pages[WARM_CYCLES - 1], free_pages)

    def test_freed_rings_hold_no_samples(self):
        trials = self.results("remains", len(ORDERS))
        self.show(f"{len(trials)} orders: {sum(trial['live'] for trial in trials)} samples "
                  f"while live, {sum(trial['left'] for trial in trials)} after")
        for trial in trials:
            self.assertEqual((trial["live_pages"], trial["left"]), (trial["pages"], 0), trial)

    def test_random_bytes_do_no_harm(self):
        (tally,) = self.results("scribble", 1)
        self.show(tally)
        no_such_op, *accepted = tally["accepted"]
        self.assertEqual(no_such_op, 0)
        self.assertTrue(all(accepted) and tally["recipes"] and tally["ring_writes"], tally)
        for event in "timer", "ibs_op":
            self.assert_whole("afterwards", "-e", event)
        self.assertLessEqual(self.assert_truthful(self.samples("afterwards"), 20), 0.01)


class Bystanders(scenario.Scenario):
    guests = ["name=pv1,type=pv,memory=256,run=/files/obey",
              "name=pvh2,type=pvh,memory=384,maxmem=512,run=/files/obey"]
    # The scenario makes NMIs of its own, and counts them.
    lab_options = ["--xen-append", "nmi=ignore"]
    command = ["/files/bystanders", "no" if scenario.DEBUG_XEN else "yes", *PATCHES]

    def test_only_dom0_reaches_the_control_channel(self):
        for guest in "pv1", "pvh2":
            self.assertIn("answer: EPERM", self.text(f"lab-logs/guest-{guest}.log"))
        self.assertEqual(int(self.text("knocked.status")), 0)
        self.assert_whole("knocked")
        self.assertEqual(self.text("knock.out"), "answer: accepted\n")
        self.assertIn("was removed from Xen", self.text("closed.err"))

    @needs_live_patch
    def test_a_live_patch_replaces_the_sampler_while_ibs_runs(self):
        for patch in PATCHES:
            self.assertEqual(int(self.text(f"{patch}-replace.status")), 0)
            self.assertIn("was removed from Xen", self.text(f"{patch}.err"))
            self.assertNotIn("domprof", self.text(f"{patch}.livepatches"))
            for event in "ibs_op", "ibs_fetch":
                self.assert_whole(patch, "-e", event)
            self.assert_whole(f"over-{patch}")
        self.assertEqual(self.text("fix.version"), "-patched\n")

    @needs_live_patch
    def test_nmis_after_a_replacement_are_harmless_and_none_is_ours(self):
        for patch in PATCHES:
            self.assertEqual(int(self.text(f"{patch}.nmis")), 3)

    def survey(self, name, guest):
        return json.loads(self.text(f"{name}.{guest}"))

    def test_reading_a_paused_guest_changes_nothing(self):
        for guest in "pv1", "pvh2":
            first, sweep = self.survey("first", guest), self.survey("swept", guest)["sweep"]
            self.show(f"{guest}: {first['tables']} tables with {first['unaccessed']} unaccessed "
                      f"entries; {sweep['read']} pages read, {sweep['refused']} refused")
            self.assertGreater(first["unaccessed"], 20)
            self.assertGreater(sweep["read"], 500)
            self.assertEqual(self.survey("last", guest), first)
            self.assertEqual(self.survey("swept-again", guest)["sweep"], sweep)

    def test_reading_populates_nothing(self):
        unpopulated = int(self.text("first.pod"))
        self.show(f"{unpopulated} pages unpopulated")
        self.assertGreater(unpopulated, 1000)
        # The sweep reads one page in 32, and the guest has given 128 MiB to its balloon.
        self.assertGreater(self.survey("swept", "pvh2")["sweep"]["refused"],
                           0.95 * (128 * 256 + unpopulated) / 32)
        self.assertEqual(int(self.text("last.pod")), unpopulated)
        before, after = map(int, self.text("idle.pod").split())
        self.assertEqual(after, before)
        self.assertGreater(after, 1000)

    def test_copying_stacks_sets_no_accessed_bit(self):
        for guest in "pv1", "pvh2":
            self.assertIn("sh", self.rows("spinning", "comm", "--domain", guest, "--mode", "user"))
            self.assertEqual(self.survey("spun", guest)["user_hash"],
                             self.survey("first", guest)["user_hash"])

    def during(self, phase):
        """The samples in that phase of the upheaval."""
        start_us = self.report("upheaval", "cpu")["start_unix_ns"] // 1000
        spans = {name: span for name, *span in map(str.split, self.text("phases").splitlines())}
        seconds = ",".join(f"{(int(time_us) - start_us) / 1e6:.3f}" for time_us in spans[phase])
        return self.samples("upheaval", "--time", seconds)

    def seen(self, phase, *keys):
        """The values that the marked samples with a task have in that phase."""
        return {tuple(sample[key] for key in keys) for sample in self.during(phase)
                if mark(sample) and sample["tid"] != UNKNOWN}

    def test_a_paused_guest_has_no_samples(self):
        self.assertEqual({sample["domain"] for sample in self.during("paused")}, {"pv1"})

    def test_a_ballooned_guest_keeps_its_tasks(self):
        self.assertEqual(self.seen("small", "domain"), {("pv1",), ("pvh2",)})

    @unittest.skipIf(scenario.DEBUG_XEN, "a debug Xen 4.17 fails a check of its heap when a cpupool "
                                         "is destroyed, even with no sampler")
    def test_samples_follow_a_guest_into_a_cpupool(self):
        self.assertEqual(self.seen("pooled", "domain", "cpu"), {("pv1", 0), ("pvh2", 1)})

    def test_a_cpu_has_samples_only_while_it_is_online(self):
        self.assertEqual({sample["cpu"] for sample in self.during("offline")}, {0})
        self.assertEqual(self.seen("restored", "cpu"), {(0,), (1,)})

    def test_a_restored_guest_keeps_its_name_and_gets_tasks_again(self):
        self.assertEqual(self.seen("restored", "domain", "domid"), {("pv1", 3), ("pvh2", 2)})
        self.assertEqual([line.split()[0] for line in self.text("domains").splitlines()],
                         ["Name", "Domain-0", "pvh2", "pv1"])

    def test_attribution_and_counts_hold_throughout(self):
        self.assertEqual(int(self.text("upheaval.status")), 0, self.text("upheaval.err"))
        self.assert_truthful(self.samples("upheaval"), 200)
        self.assert_whole("upheaval")
