/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that need a running Xen. */
#pragma once

#include "decode/base/error.h"

bool doctor_run(int argc, const char **argv, GError **error);
bool pause_run(int argc, const char **argv, GError **error);
bool record_run(int argc, const char **argv, GError **error);
