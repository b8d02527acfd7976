/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A line for each stack: its frames from the outermost, with `;` between, and its weight. */
#include "decode/base/text.h"
#include "decode/export/stack-sums.h"

/* Escapes what a reader would take for the end of a frame, a mark, a count or a comment. */
static void append_name(GString *out, const char *printable)
{
    if (!*printable)
        g_string_append(out, KEY_UNKNOWN_TEXT);
    for (const char *next = printable; *next; next++) {
        const bool is_first = next == printable;

        if (*next == ';' || (*next == '[' && !is_first && next[-1] == '_') ||
            (*next == '#' && is_first) ||
            (*next == ' ' && (is_first || !next[1] || g_ascii_isdigit(next[1]))))
            g_string_append_printf(out, "\\x%02x", *next);
        else
            g_string_append_c(out, *next);
    }
}

/* Xen and Linux have functions of the same name, and flamegraph.pl has one mark for both. */
static GString *frame_text(const struct recording *recording, uint32_t location_id)
{
    const enum mode mode = recording_location(recording, location_id)->mode;
    const bool is_xen = mode == MODE_XEN || mode == MODE_IDLE;
    g_autofree char *name = call_function_name(recording, location_id);
    g_autofree char *printable = text_printable(name);
    GString *text = g_string_new(is_xen ? ";" XEN_PREFIX : ";");

    append_name(text, printable);
    if (is_xen || mode == MODE_KERNEL)
        g_string_append(text, "_[k]");
    else if (call_inliner(recording, location_id))
        g_string_append(text, "_[i]");
    return text;
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

bool export_folded(const struct export_source *source, FILE *stream, GError **error)
{
    static const enum key_index keys[] = {KEY_DOMAIN, KEY_COMM, KEY_COUNT};
    g_autoptr(StackSums) profile = stack_sums_new(source, keys, CALLS_BY_FUNCTION);
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(free_text);
    g_autoptr(GString) start = g_string_new(nullptr);
    struct output *output = output_open(stream);
    uint32_t places[RECORDING_MAX_CALLERS + 1];

    for (uint32_t place = 1; place < profile->tree->places->len; place++)
        g_ptr_array_add(frames, frame_text(source->recording,
                                           call_tree_place(profile->tree, place).location_id));
    for (uint32_t i = 0, row = 0; i < profile->stacks->len && !output->write_errno; i++) {
        const struct stack_sum *stack = &g_array_index(profile->stacks, struct stack_sum, i);

        if (stack->row != row) {
            row = stack->row;
            append_name(g_string_truncate(start, 0),
                        stack_sums_spell(profile, row, KEY_DOMAIN).text);
            append_name(g_string_append_c(start, ';'),
                        stack_sums_spell(profile, row, KEY_COMM).text);
        }
        output_bytes(output, start->str, start->len);
        for (size_t depth = call_tree_path(profile->tree, stack->node, places); depth > 0;
             depth--) {
            const GString *frame = frames->pdata[places[depth - 1] - 1];

            output_bytes(output, frame->str, frame->len);
        }
        output_text(output, " ");
        output_number(output, stack->weight);
        output_text(output, "\n");
    }
    return output_close(output, error);
}
