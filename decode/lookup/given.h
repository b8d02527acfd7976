/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of --xen-syms, --vmlinux and --kallsyms. Private to the look-up. */
#pragma once

#include "decode/lookup/lookup.h"

/* Ties each to the images or the domain that it is for. Fails if one fits nothing. */
bool given_files_apply(struct lookup *lookup, const struct lookup_request *request, GError **error);
