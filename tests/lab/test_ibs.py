# SPDX-License-Identifier: GPL-2.0-or-later
"""IBS and counters on the lab's emulated unit. They test identity: its latencies are made up."""

import json
import re

import scenario
from scenario import mark

XEN_RANGE = range(0xffff800000000000, 0xffff880000000000)

# An NMI that nobody claims is then a panic, which fails the run.
STRICT = ["--xen-append", "nmi=fatal"]


class IbsGroundTruth(scenario.Scenario):
    guests = ["name=mixed1,type=pv,kernel=6.1,run=/files/truth-guest",
              "name=mixed2,type=pvh,kernel=6.12,append=pti=on,run=/files/truth-guest"]
    lab_options = [*STRICT, "--timeout", "1200"]
    # The model slows a CPU so much that with short slices the guests would hardly reach user mode.
    command = ["env", "SLICE_US=10000",
               "RESTARTS=ibs_op/period=30000/,ibs_fetch/period=4096/,cycles/period=50000/",
               "/files/truth", "100000", "-e", "ibs_op/cnt_ctl,freq=1500/,ibs_fetch/freq=1500/",
               "-m", "8192", "--domain", "mixed1,mixed2"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.all = cls.samples("truth")

    def test_no_sample_has_the_wrong_domain_or_task(self):
        self.assertLessEqual(self.assert_truthful(self.all, 100_000), 0.01)
        self.assertEqual({(sample["event"], mark(sample)[0]) for sample in self.all if mark(sample)},
                         {("ibs_op", 1), ("ibs_op", 2), ("ibs_fetch", 1), ("ibs_fetch", 2)})

    def test_the_mode_follows_the_address(self):
        for sample in self.all:
            ip = int(sample["ip"], 16)
            modes = ("xen", "idle") if ip in XEN_RANGE else ("kernel",) if ip >> 63 else ("user",)
            self.assertIn(sample["mode"], modes, sample)
        self.assertIn("xen", self.rows("truth", "mode"))

    def test_every_sample_is_accounted_for(self):
        self.assert_whole("truth", "-e", "ibs_op")
        self.assert_whole("truth", "-e", "ibs_fetch")

    def test_a_thousand_restarts_under_load(self):
        self.assertEqual(self.text("restarts.out") + self.text("restarts.err"), "1000 cycles\n")


class Culprits(scenario.Scenario):
    guests = ["name=chase,type=pvh,run=/files/culprit chase",
              "name=branch,type=pv,run=/files/culprit branch",
              "name=icache,type=pv,run=/files/culprit icache",
              "name=sharing,type=pvh,vcpus=2,run=/files/culprit sharing"]
    lab_options = STRICT + ["--processor", "zen5"]
    command = ["/files/culprits"]

    def assert_culprit(self, guest, address):
        start, end = re.search(r"culprit \w+ (\w+) (\w+)", self.text(f"lab-logs/guest-{guest}.log")).groups()
        self.assertIn(int(address, 16), range(int(start, 16), int(end, 16)))

    def first_row(self, command, guest, *options):
        row = self.report(guest, "domain,comm,ip", *options, command=command)["rows"][0]
        self.assertEqual((row["domain"], row["comm"]), (guest, guest))
        return row

    def test_the_chasing_load_is_first(self):
        self.assert_culprit("chase", self.first_row("ibs op", "chase")["ip"])
        self.assert_culprit("chase", self.first_row("mem", "chase")["ip"])
        level = self.report("chase", "mem,node", command="mem")["rows"][0]
        self.assertRegex(level["mem"], "(?i)ram")
        self.assertEqual(level["node"], 0)

    def test_the_random_branch_is_first(self):
        self.assert_culprit("branch", self.first_row("ibs op", "branch", "--by", "br_misp")["ip"])

    def test_the_thrashed_code_is_first(self):
        row = self.report("icache", "sym", "--by", "ic_miss", command="ibs fetch")["rows"][0]
        fetches = self.report("icache", "ip", "--sym", row["sym"], "--by", "ic_miss", command="ibs fetch")
        self.assert_culprit("icache", fetches["rows"][0]["ip"])

    def test_the_falsely_shared_line_is_first(self):
        line = json.loads(self.domprof("c2c", "sharing", "--format", "json").stdout)["rows"][0]
        self.assertEqual(line["sharing"], "false")
        self.assert_culprit("sharing", line["daddr"])

    def test_the_self_test_passes(self):
        self.assertIn("6 passed; 0 failed; 0 skipped", self.text("self-test.out"))
        self.assertEqual(int(self.text("self-test.status")), 0)


class BesideTheWatchdog(scenario.Scenario):
    """With watchdog=force, a stray NMI is fatal too, and so is a watchdog that counts ours."""

    guests = ["name=mixed1,type=pvh,run=/files/marked 1 long"]
    lab_options = STRICT + ["--xen-append", "watchdog=force", "--processor", "zen2"]
    command = ["/files/nmi-sharing"]

    def test_counters_run_together(self):
        for event in "cycles", "instructions", "rc2", "timer":
            self.assert_whole("counters", "-e", event)
            self.assertLessEqual(self.assert_truthful(self.samples("counters", "-e", event), 50), 0.01)

    def test_counter_totals_add_up(self):
        counters = self.report("counters", "domain")["counters"]
        for event in counters["events"]:
            self.assertGreater(event["counted_in_sampler"], 0)
            self.assertAlmostEqual((event["total"] + event["counted_in_sampler"]) / event["counted"],
                                   1, delta=0.03, msg=event)
        (guest,) = [row for row in counters["by_domain"] if row["domain"] == "mixed1"]
        self.assertAlmostEqual(guest["ipc"], guest["instructions"] / guest["cycles"], places=4)
        # The guest's loop has two instructions, and one is a branch.
        user = self.report("counters", "domain", "--domain", "mixed1", "--mode", "user")
        (guest,) = user["counters"]["by_domain"]
        self.assertAlmostEqual(guest["rc2"] / guest["instructions"], 0.5, delta=0.08)

    def test_the_watchdogs_counter_is_not_taken(self):
        self.assert_refused("too-many", 1, "too few free counters", "fewer")

    def test_a_short_period_is_throttled(self):
        self.assertEqual(int(self.text("throttled.status")), 0)
        report = self.assert_whole("throttled")
        self.assertLess(report["cost"]["sampler"]["percent"], 35)
        self.assertIn("throttled", self.domprof("report", "throttled").stdout)

    def test_sampling_ends_with_its_agent(self):
        self.assertLess(int(self.text("nmis-after-kill")), 30)

    def test_a_cpu_samples_again_after_being_offline(self):
        for event in "ibs_op", "cycles", "timer":
            end_s = self.assert_whole("hotplug", "-e", event)["duration_ns"] / 1e9
            self.assertIn(1, self.rows("hotplug", "cpu", "-e", event, "--time", f"{end_s - 1:.3f},"), event)
        self.assertEqual(set(self.rows("one-cpu", "cpu")), {0})

    @scenario.needs_live_patch
    def test_a_revert_is_harmless(self):
        self.assert_whole("reverted")
        self.assert_whole("after-revert")


class Processor:
    """`works` lists events that must sample, and `refused` maps others to a phrase."""

    works, refused, more_options = (), {}, []

    @classmethod
    def setUpClass(cls):
        cls.lab_options = STRICT + ["--processor", cls.processor, *cls.more_options]
        cls.command = ["/files/processor", *cls.works, *cls.refused]
        super().setUpClass()

    def test_what_it_has_samples(self):
        for number, events in enumerate(self.works, 1):
            self.assertEqual(self.text(f"{number}.err"), "")
            for event in re.findall(r"ibs_op|ibs_fetch|cycles", events):
                self.assert_whole(str(number), "-e", event)

    def test_what_it_lacks_is_refused(self):
        for number, phrases in enumerate(self.refused.values(), 1 + len(self.works)):
            self.assert_refused(str(number), 1, *phrases)


class Zen3(Processor, scenario.Scenario):
    processor = "zen3"
    more_options = ["--numa"]
    works = ["ibs_op,ibs_fetch"]
    refused = {"ibs_op/l3missonly/": ["Zen 4", "leave it out"]}

    def test_data_is_placed_in_its_numa_node(self):
        rows = [row for row in self.report("1", "paddr,node", command="mem")["rows"] if row["node"] in (0, 1)]
        self.assertEqual({row["node"] for row in rows}, {0, 1})
        for row in rows:
            self.assertEqual(row["node"], int(row["paddr"], 16) >= 2 << 30, row)

    def test_errata_leave_no_trace(self):
        for sample in self.samples("1", "-e", "ibs_fetch"):
            self.assertNotEqual(int(sample["ip"], 16), 0)
            self.assertNotIn("IcMiss", sample["ibs"])


class Zen6(Processor, scenario.Scenario):
    processor = "zen6"
    works = ["ibs_op,ibs_fetch", "ibs_op/ldlat=128,period=4096/,ibs_fetch/fetchlat=128,period=4096/"]

    def test_filters_keep_only_slow_samples(self):
        for sample in self.samples("2"):
            self.assertGreaterEqual(sample["ibs"]["DcMissLat" if sample["event"] == "ibs_op" else "Lat"], 128)


class NoFetchUnit(Processor, scenario.Scenario):
    processor = "nofetch"
    more_options = ["--efi"]
    works = ["ibs_op"]
    refused = {"ibs_fetch": ["no IBS fetch unit", "-e ibs_op"]}

    def test_xen_efi_is_named_and_unwound(self):
        callers = self.rows("1", "sym", "--mode", "xen", "--children")
        self.assertLessEqual({"pv_hypercall", "domprof_on_softirq"}, set(callers))


class LostInterrupts(scenario.Scenario):
    lab_options = STRICT + ["--cpu", "EPYC,amd-pmu-lose=20"]
    command = ["sh", "-c", "/files/marked 9 long long & "
               "domprof record -q --max-cost 25 -e ibs_op -F 500 --duration 4 -o /out/stuck.data"]

    def test_a_stuck_unit_is_restarted(self):
        self.assert_whole("stuck")
        self.assertEqual(set(self.rows("stuck", "cpu", "--time", "3,")), {0, 1})


class IbsOffInFirmware(Processor, scenario.Scenario):
    processor = "ibs-off"
    works = ["cycles"]
    refused = {"ibs_op": ["firmware has turned IBS off", "-e cycles"]}
