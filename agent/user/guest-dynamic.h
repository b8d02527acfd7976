/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The dynamic symbols of a guest's file, found as its loader finds them: without sections. */
#pragma once

#include "agent/user/guest-elf.h"

/* Needs the segments. Sets `elf->dynamic` if it finds the table, which may have holes. */
enum fetch_result guest_dynamic_fetch(struct guest_elf *elf, struct allowance *allowance);
