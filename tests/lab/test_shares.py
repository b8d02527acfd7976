# SPDX-License-Identifier: GPL-2.0-or-later
"""Shares of tasks and of guests, with KASLR and PTI on and off, and kernel and Xen symbols."""

import bisect
import json
import re
import subprocess

import scenario
from scenario import UNKNOWN

LINK_ADDRESS = "ffffffff81000000"


def read_symbols(text):
    """{address: names} of the functions in a kallsyms-like listing."""
    names = {}
    for line in text.splitlines():
        address, kind, name, *_ = line.split()
        if kind in "tTwW":
            names.setdefault(int(address, 16), set()).add(name.rpartition("#")[2])
    return names


class Shares:
    """`kinds` maps each guest's options to whether it must have KASLR and PTI."""

    command = ["/files/shares"]
    kinds = {}

    @classmethod
    def setUpClass(cls):
        cls.guests = [f"{options},run=/files/three-tasks" for options in cls.kinds]
        cls.names = [re.match("name=([^,]+)", options)[1] for options in cls.kinds]
        super().setUpClass()

    def test_the_guests_are_what_they_claim(self):
        for name, expected in zip(self.names, self.kinds.values()):
            text, pti = re.search(r"facts: (\w+) (\d)", self.text(f"lab-logs/guest-{name}.log")).groups()
            self.assertEqual(pti == "1", expected["pti"], name)
            # KASLR may pick the link address, so only its absence can be checked here.
            if not expected["kaslr"]:
                self.assertEqual(text, LINK_ADDRESS, name)
            self.show(f"{name}: kernel at {text}")

    def test_three_equal_tasks_get_a_third_each(self):
        for name in self.names:
            shares = self.rows("shares", "comm", "--domain", name)
            # Xen's switches between vCPUs belong to no task, and take longer on a slower machine.
            named_percent = 100 - shares.pop(UNKNOWN, 0)
            shares = {task: 100 * percent / named_percent for task, percent in shares.items()}
            in_guest = self.rows("shares", "comm", "--domain", name, "--mode", "user,kernel")
            self.assertLess(in_guest.get(UNKNOWN, 0), 1, name)
            self.show(f"{name}: " + ", ".join(f"{shares[t]:.1f}%" for t in ("one", "two", "three")))
            for task in "one", "two", "three":
                self.assertAlmostEqual(shares[task], 100 / 3, delta=3, msg=name)

    def test_shares_agree_with_xens_accounting(self):
        sampled = self.rows("shares", "domid")
        for line in self.text("cputime").splitlines():
            domid, accounted = line.split()
            self.show(f"domain {domid}: sampled {sampled[int(domid)]:.2f}%, Xen {float(accounted):.2f}%")
            self.assertAlmostEqual(sampled[int(domid)], float(accounted), delta=3)

    def test_the_tasks_of_dom0_are_named(self):
        shares = self.rows("shares", "comm", "--domain", "Domain-0", "--mode", "user,kernel")
        self.assertGreater(shares["in-dom0"], 50)
        self.assertLess(shares.get(UNKNOWN, 0), 1)

    def test_each_guests_kernel_is_named(self):
        for name in self.names:
            symbols = self.rows("shares", "sym", "--domain", name, "--mode", "kernel")
            self.assertLess(symbols.get(UNKNOWN, 0), 10, name)

    def assert_named_as_in(self, listing, *filters):
        names = read_symbols(self.text(listing))
        addresses = sorted(names)
        rows = self.report("shares", "ip,sym", *filters)["rows"]
        self.assertGreater(len(rows), 5)
        for row in rows:
            start = addresses[bisect.bisect_right(addresses, int(row["ip"], 16)) - 1]
            self.assertIn(row["sym"], names[start], row)

    def test_dom0s_symbols_are_those_of_its_kallsyms(self):
        self.assert_named_as_in("kallsyms", "--domain", "Domain-0", "--dso", "[kernel]")

    def test_xens_symbols_are_those_of_its_table(self):
        named = ",".join(self.rows("shares", "sym", "--dso", "[xen]").keys() - {UNKNOWN})
        self.assert_named_as_in("xensyms", "--dso", "[xen]", "--sym", named)

    def test_xens_time_is_split_by_guest(self):
        self.assertLessEqual(set(self.names), set(self.rows("shares", "domain", "--mode", "xen")))

    def test_nothing_is_lost_or_left_behind(self):
        self.assertEqual(self.assert_whole("shares")["lost"], 0)
        self.assert_no_live_patch("livepatches")

    def test_it_reads_the_same_without_xen(self):
        libraries = subprocess.check_output(["ldd", scenario.BUILD / "domprof"], text=True)
        self.assertNotIn("libxen", libraries)
        self.assertEqual(self.report("shares", "domain,comm,mode,dso,ip"),
                         json.loads(self.text("report-in-dom0")))
        # This machine's debug files may add names to user code, but to nothing else.
        self.assertEqual(self.report("shares", "domain,sym", "--mode", "kernel,xen"),
                         json.loads(self.text("symbols-in-dom0")))


class PlainXen(Shares, scenario.Scenario):
    kinds = {
        "name=pv,type=pv,kernel=6.1,append=pti=off": {"kaslr": False, "pti": False},
        "name=both,type=pvh,kernel=6.1,append=pti=on": {"kaslr": True, "pti": True},
        "name=neither,type=pvh,kernel=6.12,append=nokaslr,append=pti=off":
            {"kaslr": False, "pti": False},
    }


class XenWithIsolation(Shares, scenario.Scenario):
    """A PV kernel has neither KASLR nor PTI of its own; Xen's XPTI takes the place of PTI."""

    lab_options = ["--xen-append", "xpti=true"]
    kinds = {
        "name=pv,type=pv,kernel=6.12,append=pti=on": {"kaslr": False, "pti": False},
        "name=kaslr,type=pvh,kernel=6.12,append=pti=off": {"kaslr": True, "pti": False},
        "name=pti,type=pvh,kernel=6.1,append=nokaslr,append=pti=on": {"kaslr": False, "pti": True},
    }
