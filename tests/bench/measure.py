# SPDX-License-Identifier: GPL-2.0-or-later
"""Times commands, and sums up repeated figures as a median with a confidence interval."""

import os
import random
import statistics
import subprocess
import time
from typing import NamedTuple

RESAMPLINGS = 2000


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def then(self, other):
        return Run(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds,
                   max(self.peak_mb, other.peak_mb))


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec):
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def run(*argv):
    """The output goes to /dev/null. The peak memory is never less than this program's own."""
    start = time.perf_counter()
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, argv))} failed:\n{errors.decode(errors='replace')}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def estimate(statistic, *samples):
    """The statistic of the samples, and its 95% interval by the bootstrap."""
    generator = random.Random(1)
    values = [statistic(*(generator.choices(sample, k=len(sample)) for sample in samples))
              for _ in range(RESAMPLINGS)]
    cuts = statistics.quantiles(values, n=40)
    return Estimate(statistic(*samples), cuts[0], cuts[-1])


def median(values):
    return estimate(statistics.median, values)


def ratio(dividends, divisors):
    return estimate(lambda a, b: statistics.median(a) / statistics.median(b), dividends, divisors)
