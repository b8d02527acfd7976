#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures, in the lab, how soon a new guest is learned, and the agent's memory with four."""

import sys

sys.dont_write_bytecode = True

from scenario import UNKNOWN, Scenario

LATE = "name=late,type=pvh,kernel=6.12,run=/files/three-tasks"


class FourGuests(Scenario):
    guests = [
        "name=python,type=pv,programs=python3,run=python3 -c 'while 1: str(list(range(999)))'",
        "name=sqlite,type=pv,programs=sqlite3,run=while :; do sqlite3 :memory: "
        "'select sum(value) from generate_series where start=1 and stop=1000000'; done >/dev/null",
        "name=xz,type=pvh,programs=xz,run=xz </dev/urandom >/dev/null",
    ]
    lab_options = ["--later-guest", LATE]
    command = ["/files/bench-guests", LATE]


def main():
    FourGuests.setUpClass()
    late = FourGuests.samples("guests", "--domain", "late")
    kernel_ns = next(sample["time_ns"] for sample in late if sample["dso"] == "[kernel]")
    task_ns = next(sample["time_ns"] for sample in late if sample["tid"] != UNKNOWN)
    report = FourGuests.report("guests", "domain")

    print(f"from a new kernel's first sample to its first task: {(task_ns - kernel_ns) / 1e9:.2f} s")
    print(f"samples lost: {report['lost']} of {report['taken']}")
    print(f"the agent's peak memory: {int(FourGuests.text('memory').split()[1]) / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
