/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <xen/lib.h>

#define smp_wmb() shim_preempt()
