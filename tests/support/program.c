/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/program.h"

#include "tests/support/example-recording.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *home_folder, *scratch_folder;
static struct outcome last;

int scratch_enter(void **)
{
    const char *program = g_getenv("DOMPROF");
    g_autofree char *absolute =
        g_canonicalize_filename(program ? program : "build/domprof", nullptr);

    g_setenv("DOMPROF", absolute, TRUE);
    home_folder = g_get_current_dir();
    scratch_folder = g_dir_make_tmp("domprof-test-XXXXXX", nullptr);
    if (!scratch_folder || chdir(scratch_folder) != 0)
        return -1;
    example_write(RECORDING_DEFAULT_PATH);
    return 0;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void forget_outcome(void)
{
    g_clear_pointer(&last.out, g_free);
    g_clear_pointer(&last.err, g_free);
}

int scratch_leave(void **)
{
    const int result =
        chdir(home_folder) || nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    g_clear_pointer(&home_folder, g_free);
    g_clear_pointer(&scratch_folder, g_free);
    forget_outcome();
    return result;
}

const struct outcome *program_run(const char *command)
{
    g_autofree char *script = g_strconcat("domprof() { \"$DOMPROF\" \"$@\"; }; ", command, nullptr);
    const char *argv[] = {"/bin/sh", "-c", script, nullptr};
    int wait_status;

    forget_outcome();
    assert_true(g_spawn_sync(nullptr, (char **)argv, nullptr, G_SPAWN_DEFAULT, nullptr, nullptr,
                             &last.out, &last.err, &wait_status, nullptr));
    assert_true(WIFEXITED(wait_status));
    last.status = WEXITSTATUS(wait_status);
    return &last;
}

const char *program_output(const char *command)
{
    const struct outcome *outcome = program_run(command);

    assert_string_equal(outcome->err, "");
    assert_int_equal(outcome->status, 0);
    return outcome->out;
}

void program_refuses(const char *command, int status, const char *message)
{
    const struct outcome *outcome = program_run(command);

    assert_contains(outcome->err, message);
    assert_true(g_str_has_prefix(outcome->err, "domprof: "));
    assert_int_equal(count_lines(outcome->err), 1);
    assert_string_equal(outcome->out, "");
    assert_int_equal(outcome->status, status);
}

struct json_object *parse_json(const char *text)
{
    struct json_tokener *tokener = json_tokener_new();

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);

    struct json_object *object = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);

    json_tokener_free(tokener);
    if (!object)
        fail_msg("not JSON: %s", text);
    return object;
}

const char *member_json(struct json_object *object, const char *name)
{
    return json_object_to_json_string_ext(json_object_object_get(object, name),
                                          JSON_C_TO_STRING_NOSLASHESCAPE);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in:\n%s", part, text);
}

size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '\n';
    return count;
}
