/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the libFuzzer targets in tests/fuzz share. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Adds an input to the corpus in the folder $FUZZ_SEEDS, if that is set. */
void fuzz_seed(const void *data, size_t size);

/* The part of an input that is still to be used. */
struct fuzz_input {
    const uint8_t *data;
    size_t size;
};

/* Past the input's end, these two give zeros. A number is little-endian, of up to 8 bytes. */
void fuzz_take(struct fuzz_input *input, void *out, size_t size);
uint64_t fuzz_take_number(struct fuzz_input *input, size_t size);
/* At most `size` bytes. */
struct fuzz_input fuzz_take_part(struct fuzz_input *input, size_t size);

void fuzz_put_number(GByteArray *seed, uint64_t number, size_t size);

/* A folder that is removed at exit, and a name in it. */
const char *fuzz_scratch(void);
const char *fuzz_path(const char *name);
void fuzz_write_file(const char *path, const void *data, size_t size);

enum fuzz_library {
    FUZZ_LIBRARY_64,
    FUZZ_LIBRARY_32,
    FUZZ_LIBRARY_DEBUG_FRAME,
    FUZZ_LIBRARY_NO_INDEX,
    FUZZ_LIBRARY_INLINED,
    FUZZ_LIBRARY_COUNT,
};

#define FUZZ_LIBRARY_BUILD_ID "0102030405060708090a0b0c0d0e0f1011121314"

/* A small shared library with symbols, a PLT and call frame information, left at "library" too. */
GBytes *fuzz_library(enum fuzz_library kind);
/* The file offset of its first function. The others follow, 16 bytes apart. */
uint64_t fuzz_library_leaf(GBytes *library);

/* Asserts that a recording which we wrote reads without damage, and counts its samples. */
uint64_t fuzz_count_samples(const char *path);
