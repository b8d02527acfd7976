/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/threads.h"

#include "decode/base/names.h"
#include "decode/report/dictionary.h"

struct threads {
    const struct recording *recording;
    uint32_t *number_of_context;
    GHashTable *guests, *processes, *numbers; /* By a text of all that tells them apart. */
    GArray *list;
};

static GHashTable *new_numbering(void)
{
    return g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);
}

struct threads *threads_new(const struct recording *recording)
{
    const struct threads threads = {
        .recording = recording,
        .number_of_context = g_new0(uint32_t, recording->contexts->len),
        .guests = new_numbering(),
        .processes = new_numbering(),
        .numbers = new_numbering(),
        .list = g_array_new(FALSE, FALSE, sizeof(struct export_thread)),
    };

    return g_memdup2(&threads, sizeof(threads));
}

char *threads_name(const struct recording *recording, uint32_t context_id, enum key_index key)
{
    GString *text = g_string_new(nullptr);

    spell_value(text, all_keys[key].type, all_keys[key].value(recording, context_id), OUTPUT_TEXT);
    return g_string_free(text, FALSE);
}

char *threads_guest_name(const struct recording *recording, uint32_t context_id)
{
    g_autofree char *host = threads_name(recording, context_id, KEY_HOST);
    g_autofree char *domain = threads_name(recording, context_id, KEY_DOMAIN);

    return recording->has_many_hosts ? g_strconcat(host, "/", domain, nullptr)
                                     : g_steal_pointer(&domain);
}

/* Numbers the context's values of `keys`, which end with KEY_COUNT, among those of `owner`. */
static uint32_t number_of(const struct threads *threads, GHashTable *numbering, uint32_t owner,
                          uint32_t context_id, const enum key_index *keys)
{
    g_autoptr(GString) text = g_string_new(nullptr);

    g_string_printf(text, "%u", owner);
    for (; *keys != KEY_COUNT; keys++)
        spell_value(g_string_append_c(text, '\n'), all_keys[*keys].type,
                    all_keys[*keys].value(threads->recording, context_id), OUTPUT_TEXT);

    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(numbering, text->str));

    if (!number) {
        number = g_hash_table_size(numbering) + 1;
        g_hash_table_insert(numbering, g_strdup(text->str), GUINT_TO_POINTER(number));
    }
    return number;
}

uint32_t threads_number(struct threads *threads, uint32_t context_id)
{
    static const enum key_index guest_keys[] = {KEY_HOST, KEY_DOMAIN, KEY_DOMID, KEY_UUID,
                                                KEY_COUNT};
    static const enum key_index process_keys[] = {KEY_PID, KEY_ROOT, KEY_COUNT};
    static const enum key_index task_keys[] = {KEY_TID, KEY_COMM, KEY_COUNT};
    static const enum key_index vcpu_keys[] = {KEY_TID, KEY_COMM, KEY_VCPU, KEY_COUNT};
    uint32_t *number = &threads->number_of_context[context_id];

    if (*number)
        return *number;

    const struct key_value tid = all_keys[KEY_TID].value(threads->recording, context_id);
    struct export_thread thread = {
        .context_id = context_id,
        .guest = number_of(threads, threads->guests, 0, context_id, guest_keys),
        .is_vcpu = !tid.known || tid.number == 0,
    };

    thread.process = number_of(threads, threads->processes, thread.guest, context_id, process_keys);
    *number = number_of(threads, threads->numbers, thread.process, context_id,
                        thread.is_vcpu ? vcpu_keys : task_keys);
    if (*number > threads->list->len)
        g_array_append_val(threads->list, thread);
    return *number;
}

struct export_thread threads_at(const struct threads *threads, uint32_t number)
{
    return g_array_index(threads->list, struct export_thread, number - 1);
}

void threads_free(struct threads *threads)
{
    if (!threads)
        return;
    g_free(threads->number_of_context);
    g_hash_table_unref(threads->guests);
    g_hash_table_unref(threads->processes);
    g_hash_table_unref(threads->numbers);
    g_array_unref(threads->list);
    g_free(threads);
}
