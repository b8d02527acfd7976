# SPDX-License-Identifier: GPL-2.0-or-later
"""A malformed or malicious guest spoils only its own rows."""

import scenario
from scenario import UNKNOWN, mark

RECORDINGS = "lists", "btf", "kallsyms"
GUEST_BUDGET_MIB = 256  # For each guest, as docs/budgets.md states it. Here all must fit in one.


class BadGuests(scenario.Scenario):
    guests = ["name=honest1,type=pvh,run=/files/bad-guests-guest",
              "name=liar2,type=pvh,run=/files/bad-guests-guest",
              "name=storm3,type=pv,run=/files/bad-guests-guest"]
    lab_options = ["--guest-files", scenario.BUILD / "guest-files"]
    command = ["/files/bad-guests"]

    def test_the_liar_was_falsified(self):
        for step in (f"false-{recording}" for recording in RECORDINGS):
            self.assertEqual((self.text(f"{step}.err"), int(self.text(f"{step}.status"))), ("", 0))

    def test_the_honest_guest_is_truthful_and_named(self):
        for recording, least in zip(RECORDINGS, (200, 20, 20)):
            samples = self.samples(recording, "--domain", "honest1")
            self.assertLessEqual(self.assert_truthful(samples, least), 0.01)
            self.assertEqual({sample["dso"] for sample in samples
                              if mark(sample) and sample["tid"] != UNKNOWN}, {"[anon]"})
            self.assertNotIn("honest1", self.text(f"{recording}.err"))
        kernel = self.rows("lists", "sym", "--domain", "honest1", "--mode", "kernel")
        self.assertGreater(len(kernel), 3)
        self.assertLess(kernel.get(UNKNOWN, 0), 5)

    def test_recordings_are_whole_and_nothing_is_lost(self):
        for recording in RECORDINGS:
            self.assertEqual(int(self.text(f"{recording}.status")), 0)
            self.assertEqual(self.assert_whole(recording)["lost"], 0)

    def test_bad_guests_count_under_their_domain_vcpu_and_mode(self):
        rows = self.report("lists", "domain,vcpu,mode")["rows"]
        self.assertLessEqual({("liar2", 0, "user"), ("liar2", 0, "kernel"), ("storm3", 0, "user"),
                              ("storm3", 0, "kernel"), ("wild4", 0, "kernel")},
                             {(row["domain"], row["vcpu"], row["mode"]) for row in rows})

    def test_false_lists_lose_names_and_invent_none(self):
        images = self.rows("lists", "dso", "--domain", "liar2", "--mode", "kernel")
        self.assertEqual(set(images), {"[kernel]", UNKNOWN})
        programs = set(self.rows("lists", "dso", "--domain", "liar2", "--comm", "tree",
                                 "--mode", "user")) - {UNKNOWN}
        self.assertEqual([name.split()[0] for name in programs], ["[inode", "[inode"])

    def test_the_storm_was_sampled(self):
        names = self.rows("lists", "comm", "--domain", "storm3")
        self.assertLessEqual({"forks", "stacks", "files"}, set(names))
        self.assertGreater(len(names), 20)
        self.assertIn("/tmp/false", self.rows("lists", "dso", "--domain", "storm3"))

    def test_each_guest_that_cannot_be_read_is_told_of_once(self):
        self.assertEqual(self.text("lists.err").count("the tasks of wild4"), 1)
        for recording, cause in ("btf", "BTF"), ("kallsyms", "symbol table"):
            (message,) = [line for line in self.text(f"{recording}.err").splitlines()
                          if "the tasks of liar2" in line]
            self.assertIn(cause, message)
            self.assertEqual(set(self.rows(recording, "comm", "--domain", "liar2")), {UNKNOWN})

    def test_the_agent_stays_within_its_memory(self):
        for recording in RECORDINGS:
            peaks_kib = [int(line.split()[1]) for line in self.text(f"{recording}.peaks").splitlines()]
            self.show(f"{recording}: the agent's peak was {sum(peaks_kib) >> 10} MiB")
            self.assertTrue(0 < sum(peaks_kib) >> 10 < GUEST_BUDGET_MIB, peaks_kib)

    def test_page_tables_reach_only_their_own_ram(self):
        self.assertEqual((self.text("reads.err"), int(self.text("reads.status"))), ("", 0))
        reads = [line.split() for line in self.text("reads.out").splitlines()]
        self.assertEqual(len(reads), 43)
        for way, target, size in reads:
            self.assertEqual(int(size), 8 if target == "own" else 0, (way, target))

    def test_xen_and_every_domain_are_unharmed(self):
        self.assertEqual([line.split()[0] for line in self.text("domains").splitlines()],
                         ["Name", "Domain-0", "honest1", "liar2", "storm3", "wild4"])
        self.assertNotRegex(self.text("xen-messages"), "Xen (BUG|WARN)|Assertion|domain_crash")
        for recording in RECORDINGS:
            self.assert_no_live_patch(f"{recording}.livepatches")
