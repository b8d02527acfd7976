# SPDX-License-Identifier: GPL-2.0-or-later
"""The throttle, and the process that reads guests."""

import scenario


class Safeguards(scenario.Scenario):
    guests = ["name=costly,type=pvh,run=/files/three-tasks"]
    command = ["/files/safeguards"]

    def test_the_sampler_keeps_to_its_share(self):
        for recording, event, share in ("timer", "timer", 2), ("nmi-4", "ibs_op", 4):
            report = self.assert_whole(recording, "-e", event)
            cost = report["cost"]["sampler"]["percent"]
            self.show(f"{event}: {cost:.2f}% of the CPU, {report['throttled']} of {report['taken']} throttled")
            self.assertGreater(report["throttled"], report["taken"] / 2)
            # A recording may end in debt, if the emulator is held up in a handler.
            self.assertLess(cost, share * 1.5)
            self.assertIn("--max-cost", self.domprof("report", recording, "-e", event).stdout)

    def test_throttled_timer_samples_add_up_to_the_time(self):
        report = self.report("timer", "domain")
        self.show(f"periods are {report['period'] / report['duration_ns']:.3f} of the duration")
        self.assertAlmostEqual(report["period"] / report["duration_ns"], 1, delta=0.1)

    def test_a_guest_that_is_costly_to_sample_keeps_its_share(self):
        accounted = dict(line.split() for line in self.text("cputime").splitlines())
        share = 100 * float(accounted["1"]) / (float(accounted["1"]) + float(accounted["2"]))
        sampled = self.rows("timer", "domain", "--domain", "cheap,costly")["costly"]
        self.show(f"sampled {sampled:.1f}%, Xen {share:.1f}%")
        self.assertAlmostEqual(sampled, share, delta=10)

    def test_throttled_hardware_events_keep_their_weight(self):
        """The counter's total is exact, and the model has one op for each instruction."""
        def weigh(recording, event):
            report = self.report(recording, "cpu", "-e", event)
            return report["period"] / report["counters"]["events"][0]["counted"], report["samples"]

        weight, samples = weigh("nmi-4", "ibs_op")
        self.show(f"{samples} op samples stand for {weight:.3f} of the instructions")
        self.assertLess(samples, weigh("nmi-50", "ibs_op")[1] / 3)
        self.assertAlmostEqual(weight, 1, delta=0.3)
        # Fetches for each instruction depend on the code, which the sampler's own is a part of.
        self.assertTrue(0.4 < weigh("nmi-4", "ibs_fetch")[0] / weigh("nmi-50", "ibs_fetch")[0] < 2.5)

    def test_guests_are_read_without_privileges(self):
        status = dict(line.split(":", 1) for line in self.text("worker.proc").splitlines())
        self.assertEqual(status["Uid"].split() + status["Gid"].split(), ["65534"] * 8)
        self.assertEqual([int(status[name], 16) for name in ("CapPrm", "NoNewPrivs", "Seccomp")], [0, 1, 2])
        for name in self.text("worker.files").splitlines():
            self.assertRegex(name, r"^(pipe:|socket:|/dev/xen/privcmd$|/out/worker\.data$|/var/lib/domprof/payloads/)")

    def test_the_death_of_that_process_leaves_xen_clean(self):
        self.assertEqual(int(self.text("worker.status")), 1)
        self.assertIn("reads the guests died (Killed)", self.text("worker.err"))
        self.assertIn("costly", self.rows("worker", "domain"))
        self.assertIn("nothing was left", self.text("after-worker.out"))
