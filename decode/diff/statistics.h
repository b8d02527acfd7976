/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How far a row's value may be off by chance. Every value is a ratio of two sums over samples,
 * part / whole. docs/diff.md explains the method.
 */
#pragma once

#include <stdint.h>

/* A recording is cut into this many stretches of time, each with as many samples. */
#define STRETCH_COUNT 32U
/* With fewer samples, no change is told from noise. */
#define MIN_COMPARED_SAMPLES 10U
#define CONFIDENCE_PERCENT   99

/* Sums over samples. A whole that is a length of time has no squares or products. */
struct moments {
    double part, whole;
    double part_squares, products, whole_squares;
};

/* What one recording says of one row. */
struct estimate {
    struct moments sums;
    double effective_samples; /* As many samples of equal weight would be as precise. */
    double duration_ns;
    double stretch_variance; /* Of the ratio, or 0 if it was not measured. */
};

/* The variance of the ratio of two sums, from how their terms vary between stretches. */
double statistics_stretch_variance(const double parts[STRETCH_COUNT],
                                   const double wholes[STRETCH_COUNT]);

/* The variance of the difference between two ratios. Neither whole may be 0. */
double statistics_change_variance(const struct estimate *old, const struct estimate *new);

/* How many standard errors wide intervals must be for all `row_count` to hold together. */
double statistics_critical_value(uint32_t row_count);
