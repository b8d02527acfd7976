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

/* A file in memory, which lasts as long as the process. */
struct fuzz_file {
    int fd;
    char path[32];
};

struct fuzz_file fuzz_file_new(void);
void fuzz_file_set(const struct fuzz_file *file, const void *data, size_t size);
