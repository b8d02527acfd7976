/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hash that can stand for what a guest chose: its seed is random, so none can aim at a value. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `salt` is any number that belongs to the value, such as the hash of another part of it. */
uint64_t secret_hash(const void *bytes, size_t size, uint64_t salt);
