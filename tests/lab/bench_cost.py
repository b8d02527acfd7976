#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures, in the lab, what one sample costs with domprof, with perf in the guest, and by pausing."""

import argparse
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[1] / "bench"))

import measure
from scenario import BUILD, Scenario

RATES_HZ = 1000, 3000, 6000  # As in scenarios/bench-cost.


class Point(NamedTuple):
    samples_a_second: float
    loss: float  # The part of its time that the guest lost, plus any share of a CPU for the agent.


class Cost(Scenario):
    lab_options = ["--guest-files", BUILD / "guest-files", "--xen-append", "dom0_max_vcpus=1",
                   "--own-core", "--timeout", "3000"]

    @classmethod
    def pace(cls, name):
        """Of the best quarter of a second, since other work on this machine only ever slows it."""
        lines = cls.text(f"{name}.pace").splitlines()
        return max(float(line.split()[1]) for line in lines if line.startswith("pace"))

    @classmethod
    def point(cls, tool, hz, round_number, with_agent):
        name = f"{tool}-{hz}-{round_number}"
        slowdown = 1 - cls.pace(name) / cls.pace(f"{name}.after")
        if not tool.startswith("domprof"):
            return Point(float(cls.text(f"{name}.out")) if tool == "pause" else hz, slowdown)
        report = cls.report(name, "domain")
        agent_share = report["cost"]["agent"]["ns"] / report["duration_ns"]
        return Point(report["taken"] * 1e9 / report["duration_ns"], slowdown + with_agent * agent_share)

    @classmethod
    def handlers_us(cls, tool, hz, round_number):
        """By the sampler's own account."""
        report = cls.report(f"{tool}-{hz}-{round_number}", "domain")
        return report["cost"]["sampler"]["ns"] / report["taken"] / 1e3


def slope_us(rounds):
    """By least squares over each rate's median. A cost that is the same at all rates does not count."""
    rates, losses = zip(*(map(statistics.median, zip(*points)) for points in zip(*rounds)))
    return 1e6 * statistics.linear_regression(rates, losses).slope


def print_costs(round_count):
    def rounds(tool, with_agent=True):
        return [[Cost.point(tool, hz, number, with_agent) for hz in RATES_HZ]
                for number in range(1, round_count + 1)]

    for title, ours, peer, theirs in (
            ("taken from the guest", rounds("domprof", with_agent=False), "pausing", rounds("pause")),
            ("with the agent", rounds("domprof"), "perf", rounds("perf")),
            ("with the agent, and stacks", rounds("domprof_stacks"), "perf", rounds("perf_stacks"))):
        ratio = measure.estimate(lambda a, b: slope_us(a) / slope_us(b), theirs, ours)
        print(f"  {title:27} domprof {measure.estimate(slope_us, ours):.0f}, "
              f"{peer} {measure.estimate(slope_us, theirs):.0f}: {ratio:.1f} times")
    blind = measure.estimate(slope_us, rounds("domprof_blind", with_agent=False))
    print(f"  the interrupt alone, without reading the guest: {blind:.0f}")
    for tool in ("domprof_blind", "domprof", "domprof_stacks"):
        times_us = [Cost.handlers_us(tool, RATES_HZ[-1], number + 1) for number in range(round_count)]
        print(f"  in the sampler's own code, for {tool}: {measure.median(times_us):.0f}")
    idle = [100 * point.loss for points in rounds("loaded") for point in points]
    print(f"  loaded but not sampling, the guest is slower by {measure.median(idle):.1f} percent")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="default %(default)s")
    parser.add_argument("--types", default="pv,pvh", help="of guests; default %(default)s")
    options = parser.parse_args()
    for kind in options.types.split(","):
        Cost.guests = [f"name=steady,type={kind},programs=perf,run=/files/bench-cost-guest"]
        Cost.command = ["/files/bench-cost", str(options.rounds)]
        Cost.setUpClass()
        print(f"\nA {kind.upper()} guest, microseconds a sample")
        print_costs(options.rounds)


if __name__ == "__main__":
    main()
