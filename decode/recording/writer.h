/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writes a recording. Definitions and samples gather in memory and go out as
 * chunks; memory does not grow with the length of the recording. Arguments are
 * copied. After a write fails, later calls do nothing, and writer_flush() and
 * writer_finish() report that first failure.
 */
#pragma once

#include "decode/base/error.h"
#include "decode/recording/model.h"

#define RECORDING_DEFAULT_PATH "domprof.data"

typedef struct writer RecordingWriter; /* For g_autoptr(). */

/* Creates `path` with mode 0600. A regular file that is in the way moves to `path`.old. */
struct writer *writer_create(const char *path, const struct host *host, const struct event *events,
                             uint32_t event_count, GError **error);

/* Likewise, into a descriptor, which it takes even if it fails. `path` is for messages. */
struct writer *writer_start(int fd, const char *path, const struct host *host,
                            const struct event *events, uint32_t event_count, GError **error);

/* From now on, another thread packs and writes the chunks. */
void writer_use_thread(struct writer *writer);

/* Each defines a new id and returns it. */
uint32_t writer_add_domain(struct writer *writer, const struct domain *domain);
uint32_t writer_add_task(struct writer *writer, const struct task *task);
uint32_t writer_add_context(struct writer *writer, const struct context *context);
uint32_t writer_add_image(struct writer *writer, const struct image *image);
uint32_t writer_add_symbol(struct writer *writer, const struct symbol *symbol);
uint32_t writer_add_location(struct writer *writer, const struct location *location);
uint32_t writer_add_frame(struct writer *writer, const struct frame *frame);
/*
 * A frame at a user address where no code is mapped. Following frame pointers through code that has
 * none yields millions of these, so they cost no location each.
 */
uint32_t writer_add_stray(struct writer *writer, uint64_t user_va, uint32_t caller_id);

/* Names can be learned late: these hold for every sample with the id, earlier ones too. */
void writer_amend_domain(struct writer *writer, uint32_t id, const struct domain *domain);
void writer_amend_location(struct writer *writer, uint32_t id, const struct location *location);

/* Samples come in runs by CPU, and are in time order only within one CPU and event. */
void writer_add_sample(struct writer *writer, const struct sample *sample);
void writer_add_loss(struct writer *writer, const struct loss *loss);
void writer_add_domain_time(struct writer *writer, const struct domain_time *time);

/* Puts everything so far into the file, where it survives the death of the process. */
bool writer_flush(struct writer *writer, const struct progress *progress, GError **error);
/* Flushes, and marks the recording as whole. */
bool writer_finish(struct writer *writer, const struct progress *progress, GError **error);

uint64_t writer_size_bytes(const struct writer *writer);

/* Accepts NULL. */
void writer_free(struct writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordingWriter, writer_free)
