/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `domprof doctor --self-test`: records known workloads in dom0, and checks what the reports say.
 */
#pragma once

#include "decode/base/error.h"
#include "decode/recording/model.h"

/* Prints a line for each check. Fails if one of them did. */
bool self_test(const struct processor *processor, GError **error);
