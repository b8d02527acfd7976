/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * A C++ or Rust name as its source spells it, without parameters or hash; any
 * other name as it is. g_free() it. This is slow: call it only for names in use,
 * and always from the same thread.
 */
char *demangle(const char *untrusted);
