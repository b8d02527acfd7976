/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the program that $DOMPROF names, in a scratch folder, as a user would. */
#pragma once

#include <glib.h>
#include <json.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka fixtures. The first changes to a new folder with the example in domprof.data. */
int scratch_enter(void **state);
int scratch_leave(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

struct outcome {
    int status;
    char *out, *err;
};

/* Runs a shell command in which `domprof` is the program. The outcome lasts until the next. */
const struct outcome *program_run(const char *command);
/* The output of a command that must succeed and print nothing on stderr. */
const char *program_output(const char *command);
/* Asserts the status, no output, and one line on stderr that holds `message`. */
void program_refuses(const char *command, int status, const char *message);

/* Parses strictly. Release the result with json_object_put(). */
struct json_object *parse_json(const char *text);
/* A member's value as JSON text, which lives as long as the object. */
const char *member_json(struct json_object *object, const char *name);

void assert_contains(const char *text, const char *part);
size_t count_lines(const char *text);
