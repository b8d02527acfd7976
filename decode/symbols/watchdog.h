/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Ends a computation that would go on for ever, in a library that offers no way to stop it. This
 * takes a thread and SIGVTALRM, since the agent's worker may not set a timer.
 */
#pragma once

/*
 * Returns false if the work was abandoned, after it had run for some 30 ms. That happens only in
 * the program's own code, never within a shared library such as libc, so the work may allocate, but
 * may hold no lock. Always call this from the same thread.
 */
bool watchdog_run(void (*work)(void *data), void *data);
