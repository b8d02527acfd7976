/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/diff/statistics.h"

#include <glib.h>
#include <math.h>

/* One goes to the mean, and one to the correlation of neighbours. */
#define DEGREES_OF_FREEDOM (STRETCH_COUNT - 2)

static_assert(DEGREES_OF_FREEDOM % 2 == 0, "student_coverage() has the series for even degrees");

double statistics_stretch_variance(const double parts[STRETCH_COUNT],
                                   const double wholes[STRETCH_COUNT])
{
    double part = 0;
    double whole = 0;
    double squares = 0;
    double neighbours = 0;
    double previous = 0;

    for (unsigned i = 0; i < STRETCH_COUNT; i++) {
        part += parts[i];
        whole += wholes[i];
    }
    if (whole <= 0)
        return 0;
    for (unsigned i = 0; i < STRETCH_COUNT; i++) {
        const double residual = parts[i] - part / whole * wholes[i];

        squares += residual * residual;
        neighbours += residual * previous;
        previous = residual;
    }
    /* A phase that outlasts a stretch makes neighbours alike, and so fewer than they seem. */
    return (squares + 2 * MAX(neighbours, 0)) / (whole * whole) * STRETCH_COUNT /
           DEGREES_OF_FREEDOM;
}

static double ratio_of(const struct estimate *estimate)
{
    return estimate->sums.part / estimate->sums.whole;
}

/* What the variance would be if samples were independent, and `ratio` the true value. */
static double sampling_variance(const struct moments *sums, double ratio)
{
    const double squares =
        sums->part_squares - 2 * ratio * sums->products + ratio * ratio * sums->whole_squares;

    return MAX(squares, 0) / (sums->whole * sums->whole);
}

/* The variance of a difference, if both sides vary alike but for their sizes. */
static double pool(const double variances[2], const double sizes[2])
{
    return variances[0] * sizes[0] / sizes[1] + variances[1] * sizes[1] / sizes[0];
}

/*
 * A short recording that happens to miss a row shows no variance of its own, so the result is at
 * least what the two would have if nothing had changed.
 */
double statistics_change_variance(const struct estimate *old, const struct estimate *new)
{
    const struct estimate *const sides[] = {old, new};
    const double samples[] = {old->effective_samples, new->effective_samples};
    const double durations[] = {MAX(old->duration_ns, 1), MAX(new->duration_ns, 1)};
    const double common_ratio =
        (ratio_of(old) * samples[0] + ratio_of(new) * samples[1]) / (samples[0] + samples[1]);
    double sampling[2];
    double bursts[2];
    double apart = 0;

    for (unsigned i = 0; i < 2; i++) {
        const double own = sampling_variance(&sides[i]->sums, ratio_of(sides[i]));

        sampling[i] = sampling_variance(&sides[i]->sums, common_ratio);
        bursts[i] = MAX(sides[i]->stretch_variance - own, 0);
        apart += own + bursts[i];
    }
    return fmax(apart, pool(sampling, samples) + pool(bursts, durations));
}

/* The chance that Student's t lies within `t` of 0: Abramowitz and Stegun, 26.7.4. */
static double student_coverage(double t)
{
    const double cosine_squared = DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM + t * t);
    double term = 1;
    double sum = 0;

    for (unsigned k = 2; k <= DEGREES_OF_FREEDOM; k += 2) {
        sum += term;
        term *= cosine_squared * (k - 1) / k;
    }
    return sqrt(1 - cosine_squared) * sum;
}

double statistics_critical_value(uint32_t row_count)
{
    const double coverage = 1 - (100 - CONFIDENCE_PERCENT) / 100.0 / MAX(row_count, 1);
    double low = 0;
    double high = 64;

    while (high - low > 1e-6) {
        const double middle = (low + high) / 2;

        if (student_coverage(middle) < coverage)
            low = middle;
        else
            high = middle;
    }
    return high;
}
