# SPDX-License-Identifier: GPL-2.0-or-later
"""Whole stacks, and names for programs that exist only inside a guest."""

import re
import subprocess
from collections import Counter

import scenario
from scenario import BUILD, UNKNOWN

CUT = "[cut]"
TREE = {"sixty": 60, "twenty_five": 25, "tree::fifteen": 15}
ONLY_IN_GUESTS = ["--guest-files", BUILD / "guest-files"]


def names(sample):
    return [frame["sym"] for frame in sample["stack"]]


class Stacks(scenario.Scenario):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.all = cls.samples("stacks")
        cls.domains = [re.match("name=([^,]+)", guest)[1] for guest in cls.guests]

    def of(self, **wanted):
        found = [sample for sample in self.all if wanted.items() <= sample.items()]
        self.assertTrue(found, wanted)
        return found

    def assert_mostly(self, samples, test, least_percent, what):
        percent = 100 * sum(map(bool, map(test, samples))) / len(samples)
        self.show(f"{samples[0]['domain']}: {what} in {percent:.1f}% of {len(samples)}")
        self.assertGreaterEqual(percent, least_percent)


class ThreeKindsOfGuest(Stacks):
    guests = [f"name={kind},type={kind},kernel={kernel},run=/files/tree-guest"
              for kind, kernel in (("pv", "6.1"), ("pvh", "6.12"), ("hvm", "6.1"))]
    lab_options = ONLY_IN_GUESTS
    command = ["sh", "-c", "cd /out && domprof record -q --max-cost 25 -g --domain pv,pvh,hvm --duration 20 -o stacks.data"
               " && domprof record -q --max-cost 25 -g --domain pv,pvh,hvm -e ibs_op -F 200 --duration 8 -o ibs.data"]

    def test_the_call_tree_has_its_known_shares(self):
        for domain in self.domains:
            shares = self.rows("stacks", "sym", "--children", "--domain", domain, "--comm", "tree",
                               "--mode", "user")
            self.show(f"{domain}: " + ", ".join(f"{shares[name]:.1f}%" for name in TREE))
            for name, share in TREE.items():
                self.assertAlmostEqual(shares[name], share, delta=3, msg=domain)

    def test_its_stacks_reach_main(self):
        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, comm="tree", mode="user"),
                               lambda sample: "main" in names(sample), 95, "main")

    def test_no_caller_is_invented(self):
        chains = {("burn", "inner", "sixty"), ("burn", "twenty_five"), ("burn", "inner", "tree::fifteen")}
        allowed = {chain[start:] for chain in chains for start in range(len(chain) + 1)}
        for sample in self.of(comm="tree") + self.samples("ibs", "--comm", "tree"):
            user = [frame["sym"] for frame in sample["stack"] if frame["mode"] == "user"]
            if "main" in user:
                self.assertIn(tuple(user[:user.index("main")]), allowed, sample)

    def test_ibs_samples_have_stacks_too(self):
        samples = self.samples("ibs", "--comm", "tree", "--mode", "user")
        # The model slows the agent so much that reading the programs can take it seconds.
        self.assert_mostly(samples[len(samples) // 2:], lambda sample: "main" in names(sample), 90, "main")

    def test_one_stack_runs_from_main_into_xen(self):
        def is_whole(sample):
            modes = " ".join(frame["mode"] for frame in sample["stack"])
            return (re.fullmatch(r"(xen )+(kernel )+(user ?)+", modes) and
                    {"compiler_show", "ask_xen", "main"} <= set(names(sample)))

        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, comm="calls", reason="hypercall:xen_version"),
                               is_whole, 60, "user, kernel and Xen")

    def test_the_reason_is_that_of_the_code(self):
        handlers = {"do_xen_version": "hypercall:xen_version", "do_iret": "hypercall:iret",
                    "pv_emulate_privileged_op": "fault:general_protection"}
        seen = Counter()
        for sample in self.all:
            self.assertTrue(sample["mode"] == "xen" or sample["reason"] == UNKNOWN, sample)
            for handler in handlers.keys() & names(sample):
                self.assertEqual(sample["reason"], handlers[handler], sample)
                seen[handler] += 1
        self.assertGreater(min(seen["do_xen_version"], seen["do_iret"]), 10)

    def test_a_stack_that_falls_short_says_so(self):
        for sample in self.of(comm="tree"):
            self.assertIn(names(sample)[-1], ("_start", CUT), sample)

    def test_the_recording_holds_no_stack_bytes(self):
        self.assertLess((self.out / "stacks.data").stat().st_size / len(self.all), 30)
        self.assert_whole("stacks")


class OldestAndNewestLinux(Stacks):
    guests = ["name=old,type=pv,kernel=5.10,run=/files/variety-guest",
              "name=new,type=pvh,kernel=newest,run=/files/variety-guest"]
    lab_options = ONLY_IN_GUESTS
    command = "domprof record -q --max-cost 25 -g -F 500 --duration 15 -o /out/stacks.data".split()

    def test_a_32_bit_process_is_named_and_unwound(self):
        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, cgroup="/boxes/left", mode="user"),
                               lambda sample: "main" in names(sample) and
                               names(sample)[-2].startswith("__libc_start_main"), 95, "main")

    def test_containers_have_their_own_programs_at_one_path(self):
        for domain in self.domains:
            left, right = (set(self.rows("stacks", "sym", "--domain", domain, "--mode", "user",
                                         "--dso", "app", "--cgroup", f"/boxes/{box}"))
                           for box in ("left", "right"))
            self.assertIn("burn", left)
            self.assertIn("read_clock", right)
            self.assertFalse(left & right - {"main"})

    def test_the_vdso_is_named_and_unwound(self):
        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, cgroup="/boxes/right", dso="[vdso]"),
                               lambda sample: "read_clock" in names(sample), 90, "a caller")

    def test_code_of_a_jit_is_named(self):
        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, comm="calls", mode="user"),
                               lambda sample: sample["sym"] == "made at run time", 95, "its name")

    def test_brief_processes_have_the_right_file(self):
        for domain in self.domains:
            samples = self.of(domain=domain, comm="brief", mode="user")
            self.assert_mostly(samples, lambda sample: re.search(r"brief$|libc\.so|ld-linux", sample["dso"]),
                               90, "their file")
            self.assertLessEqual({sample["sym"] for sample in samples if sample["dso"].endswith("brief")},
                                 {*self.functions("calls"), UNKNOWN})
            self.assertIn("spin_briefly", {sample["sym"] for sample in samples})

    @staticmethod
    def functions(program):
        listing = subprocess.check_output(["nm", "--synthetic", BUILD / "guest-files" / program], text=True)
        return [line.split()[-1] for line in listing.splitlines()]

    def test_tasks_are_known_in_the_kernel_too(self):
        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, mode="kernel"),
                               lambda sample: sample["tid"] != UNKNOWN, 99, "a task")

    def test_kernel_stacks_are_mostly_whole(self):
        for domain in self.domains:
            self.assert_mostly(self.of(domain=domain, mode="kernel"),
                               lambda sample: any(frame["mode"] == "user" for frame in sample["stack"]) or
                               CUT not in names(sample), 75, "an end")
