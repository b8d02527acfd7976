/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/learner.h"

struct learner {
    GThreadPool *pool;
    GAsyncQueue *finished;
    unsigned int uncollected;
    int cancelled;
};

static void learn(void *lesson_pointer, void *learner_pointer)
{
    struct lesson *lesson = lesson_pointer;
    struct learner *learner = learner_pointer;
    const int64_t start_us = g_get_monotonic_time();

    if (g_atomic_int_get(&learner->cancelled))
        (void)failure(&lesson->error, "the recording ended before it could be read");
    else
        lesson->kernel = window_learn(lesson->window, &lesson->error);
    lesson->took_us = g_get_monotonic_time() - start_us;
    g_async_queue_push(learner->finished, lesson);
}

static int compare_claims(const void *left, const void *right, void *)
{
    const struct lesson *a = left;
    const struct lesson *b = right;

    return (a->earlier_us > b->earlier_us) - (a->earlier_us < b->earlier_us);
}

struct learner *learner_new(void)
{
    struct learner *learner = g_new0(struct learner, 1);

    learner->finished = g_async_queue_new();
    learner->pool = g_thread_pool_new(learn, learner, 1, true, nullptr);
    g_thread_pool_set_sort_function(learner->pool, compare_claims, nullptr);
    return learner;
}

void learner_free(struct learner *learner)
{
    if (!learner)
        return;
    g_assert(learner->uncollected == 0);
    g_thread_pool_free(learner->pool, false, true);
    g_async_queue_unref(learner->finished);
    g_free(learner);
}

void learner_submit(struct learner *learner, struct lesson *lesson)
{
    learner->uncollected++;
    g_thread_pool_push(learner->pool, lesson, nullptr);
}

struct lesson *learner_collect(struct learner *learner, int64_t timeout_us)
{
    struct lesson *lesson;

    if (learner->uncollected == 0)
        return nullptr;
    lesson = g_async_queue_timeout_pop(learner->finished, MAX(timeout_us, 0));
    if (lesson)
        learner->uncollected--;
    return lesson;
}

void learner_cancel(struct learner *learner)
{
    g_atomic_int_set(&learner->cancelled, true);
}
