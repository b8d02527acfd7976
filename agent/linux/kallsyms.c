/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/kallsyms.h"

#include <string.h>

#define TOKEN_COUNT     256
#define MAX_TOKENS_SIZE 4096
#define SHORT_TOKEN     16

#define GROUP_SYMBOLS  256
#define MIN_GROUPS     8
#define MAX_GROUPS     (KALLSYMS_MAX_SYMBOLS / GROUP_SYMBOLS)
#define MIN_GROUP_SIZE (GROUP_SYMBOLS * 2)
#define MAX_GROUP_SIZE ((size_t)GROUP_SYMBOLS * 128)

/* Between markers and tokens there can be the order by name, of 3 bytes a symbol. */
#define MAX_MARKERS_DISTANCE ((uint64_t)KALLSYMS_MAX_SYMBOLS * 4)
#define MARKERS_BLOCK_WORDS  16384

#define MAX_NAMES_SIZE   ((size_t)32 << 20)
#define MAX_SPELLED_SIZE ((size_t)64 << 20)
/* Parts are aligned to 4 or to 8 bytes, depending on the version. */
#define MAX_PADDING 7

enum offset_encoding {
    OFFSETS_BELOW_BASE, /* Negated; a positive one is a per-CPU offset. Until 6.14. */
    OFFSETS_FROM_BASE,
    OFFSETS_FROM_SELF, /* From the offset's own address. There is no base. */
    OFFSET_ENCODING_COUNT,
};

struct kallsyms {
    uint32_t count;

    uint64_t tokens_va;
    size_t tokens_size;
    char tokens[MAX_TOKENS_SIZE + SHORT_TOKEN];
    uint16_t token_start[TOKEN_COUNT];
    uint16_t token_length[TOKEN_COUNT];
    uint64_t index_va;

    uint64_t count_va;
    uint64_t names_va;
    size_t names_size;
    uint8_t *names; /* Known to hold `count` whole names. */

    uint64_t offsets_va;
    int32_t *offsets;
    enum offset_encoding encoding;
    uint64_t base_va;
};

/* Room for the type, the longest name, and a token copied at full width past that. */
struct spelling {
    char text[1 + KALLSYMS_MAX_NAME + SHORT_TOKEN];
};

static uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Accepts an index only if it gives the start of each token that lies before it. */
static bool adopt_tokens(struct kallsyms *table, const char *window, size_t digits_at,
                         size_t index_at)
{
    memcpy(table->token_start, window + index_at, sizeof(table->token_start));
    if (table->token_start['0'] > digits_at)
        return false;

    const size_t tokens_at = digits_at - table->token_start['0'];
    const size_t room = MIN(index_at - tokens_at, MAX_TOKENS_SIZE);
    size_t size = 0;

    for (int i = 0; i < TOKEN_COUNT; i++) {
        if (table->token_start[i] != size || size >= room)
            return false;
        table->token_length[i] = strnlen(window + tokens_at + size, room - size);
        size += table->token_length[i] + 1;
    }
    if (size > room)
        return false;
    memcpy(table->tokens, window + tokens_at, size);
    table->tokens_size = size;
    return true;
}

static bool read_tokens(struct kallsyms *table, struct kernel_view *view, uint64_t digits_va)
{
    char window[MAX_TOKENS_SIZE + MAX_TOKENS_SIZE + MAX_PADDING + sizeof(table->token_start)];
    const uint64_t window_va = digits_va - MAX_TOKENS_SIZE;
    const size_t size = kernel_view_read_some(view, window_va, window, sizeof(window));
    size_t end = MAX_TOKENS_SIZE;

    for (int i = '0'; i < TOKEN_COUNT && end < size; i++)
        end += strnlen(window + end, size - end) + 1;

    for (uint64_t alignment = 4; alignment <= 8; alignment *= 2) {
        const size_t index_at = align_up(window_va + end, alignment) - window_va;

        if (index_at + sizeof(table->token_start) <= size &&
            adopt_tokens(table, window, MAX_TOKENS_SIZE, index_at)) {
            table->tokens_va = digits_va - table->token_start['0'];
            table->index_va = window_va + index_at;
            return true;
        }
    }
    return false;
}

/* How many of the words, from the first, could be markers. */
static size_t count_markers(const uint32_t *words, size_t limit)
{
    size_t count = 1;

    if (words[0] != 0)
        return 0;
    while (count < limit && words[count] - words[count - 1] >= MIN_GROUP_SIZE &&
           words[count] - words[count - 1] <= MAX_GROUP_SIZE)
        count++;
    return count;
}

static bool find_markers(const struct kallsyms *table, struct kernel_view *view,
                         uint64_t *markers_va)
{
    const size_t step = MARKERS_BLOCK_WORDS * sizeof(uint32_t);
    const size_t block_size = step + MIN_GROUPS * sizeof(uint32_t);
    g_autofree uint32_t *words = g_malloc(block_size);

    for (uint64_t distance = step; distance <= MAX_MARKERS_DISTANCE; distance += step) {
        const uint64_t block_va = table->tokens_va - distance;

        if (!kernel_view_read(view, block_va, words, block_size))
            return false;
        for (size_t i = MARKERS_BLOCK_WORDS; i-- > 0;) {
            if (count_markers(words + i, MIN_GROUPS) == MIN_GROUPS) {
                *markers_va = block_va + i * sizeof(uint32_t);
                return true;
            }
        }
    }
    return false;
}

/* Steps over a name's length, which takes a second byte from 128 on. Needs two bytes. */
static size_t take_length(const uint8_t *names, size_t *position)
{
    const size_t first = names[(*position)++];

    return first < 0x80 ? first : (first & 0x7f) | (size_t)names[(*position)++] << 7;
}

/* Whether the names meet every marker, and fill their space. */
static bool names_fit(const struct kallsyms *table, const uint32_t *markers)
{
    size_t position = 0;

    for (uint32_t i = 0; i < table->count; i++) {
        if (position + 2 > table->names_size ||
            (i % GROUP_SYMBOLS == 0 && position != markers[i / GROUP_SYMBOLS]))
            return false;

        const size_t length = take_length(table->names, &position);

        if (length == 0)
            return false;
        position += length;
    }
    return position <= table->names_size && table->names_size - position <= MAX_PADDING;
}

/* The names start at count_va + 4, or after a word of padding, as no name is empty. */
static bool adopt_names(struct kallsyms *table, struct kernel_view *view, const uint32_t *count,
                        uint64_t markers_va, const uint32_t *markers)
{
    table->count = count[0];
    table->names_va = table->count_va + (count[1] == 0 ? 2 : 1) * sizeof(uint32_t);
    table->names_size = markers_va - table->names_va;
    if (table->names_size > MAX_NAMES_SIZE)
        return false;
    g_free(table->names);
    table->names = kernel_view_copy(view, table->names_va, table->names_size);
    return table->names && names_fit(table, markers);
}

/* The last marker tells where the names start, to within a group. The count precedes them. */
static bool read_names(struct kallsyms *table, struct kernel_view *view)
{
    uint64_t markers_va;

    if (!find_markers(table, view, &markers_va))
        return false;

    const size_t limit = MIN((table->tokens_va - markers_va) / sizeof(uint32_t), MAX_GROUPS);
    g_autofree uint32_t *markers = kernel_view_copy(view, markers_va, limit * sizeof(uint32_t));
    const size_t groups = markers ? count_markers(markers, limit) : 0;

    if (groups < MIN_GROUPS)
        return false;

    /* What follows the markers can pass for one more, so the last is not relied on. */
    const size_t word_count = 2 * MAX_GROUP_SIZE / sizeof(uint32_t);
    const size_t size = word_count * sizeof(uint32_t);
    const uint64_t words_va = align_up(markers_va - markers[groups - 2], sizeof(uint32_t)) - size;
    g_autofree uint32_t *words = kernel_view_copy(view, words_va, size);

    for (size_t i = word_count - 1; words && i-- > 0;) {
        const uint64_t needed = align_up(words[i], GROUP_SYMBOLS) / GROUP_SYMBOLS;

        table->count_va = words_va + i * sizeof(uint32_t);
        if ((needed == groups || needed == groups - 1) &&
            adopt_names(table, view, words + i, markers_va, markers))
            return true;
    }
    return false;
}

static uint64_t symbol_va(const struct kallsyms *table, uint32_t index)
{
    const int64_t offset = table->offsets[index];

    if (table->encoding == OFFSETS_BELOW_BASE)
        return offset >= 0 ? (uint64_t)offset : table->base_va - 1 - offset;
    if (table->encoding == OFFSETS_FROM_BASE)
        return table->base_va + (uint32_t)offset;
    return table->offsets_va + index * sizeof(int32_t) + offset;
}

/* Spells the name at *position and steps over it. Fails if it is empty or too long. */
static bool take_symbol(const struct kallsyms *table, uint32_t index, size_t *position,
                        struct spelling *spelling, struct kallsyms_symbol *symbol)
{
    const size_t token_count = take_length(table->names, position);
    const uint8_t *numbers = table->names + *position;
    size_t length = 0;

    *position += token_count;
    for (size_t i = 0; i < token_count; i++) {
        const char *token = table->tokens + table->token_start[numbers[i]];
        const size_t token_length = table->token_length[numbers[i]];

        if (length + token_length > 1 + KALLSYMS_MAX_NAME)
            return false;
        /* A copy of fixed width is one instruction, and there are millions to make. */
        if (token_length <= SHORT_TOKEN)
            memcpy(spelling->text + length, token, SHORT_TOKEN);
        else
            memcpy(spelling->text + length, token, token_length);
        length += token_length;
    }
    spelling->text[length] = '\0';
    *symbol = (struct kallsyms_symbol){
        .va = symbol_va(table, index),
        .type = spelling->text[0],
        .name = spelling->text + 1,
        .name_length = length - 1,
    };
    return length > 0;
}

/* The proof of a reading: addresses ascend, and the system call entry has its name. */
static bool explains_entry(const struct kallsyms *table, uint64_t entry_va)
{
    uint64_t previous_va = 0;
    size_t position = 0;
    bool named = false;

    for (uint32_t i = 0; i < table->count; i++) {
        const uint64_t va = symbol_va(table, i);
        struct spelling spelling;
        struct kallsyms_symbol symbol;

        if (va < previous_va || (va > entry_va && !named))
            return false;
        previous_va = va;
        if (named)
            continue;
        if (va == entry_va) {
            named = take_symbol(table, i, &position, &spelling, &symbol) &&
                    (g_str_has_suffix(symbol.name, "entry_SYSCALL_64") ||
                     g_str_equal(symbol.name, "xen_syscall_target"));
        } else {
            const size_t token_count = take_length(table->names, &position);

            position += token_count;
        }
    }
    return named;
}

static bool adopt_offsets(struct kallsyms *table, struct kernel_view *view, uint64_t offsets_va,
                          uint64_t base_word_va)
{
    g_free(table->offsets);
    table->offsets_va = offsets_va;
    table->offsets = kernel_view_copy(view, offsets_va, table->count * sizeof(int32_t));
    if (!table->offsets ||
        !kernel_view_read(view, base_word_va, &table->base_va, sizeof(table->base_va)))
        return false;

    for (table->encoding = 0; table->encoding < OFFSET_ENCODING_COUNT; table->encoding++) {
        if (explains_entry(table, view->entry_va))
            return true;
    }
    return false;
}

static bool read_offsets(struct kallsyms *table, struct kernel_view *view)
{
    const size_t size = table->count * sizeof(int32_t);
    const uint64_t after_va = table->index_va + sizeof(table->token_start);
    const uint64_t early_base_va = table->count_va - sizeof(uint64_t);

    return adopt_offsets(table, view, after_va, align_up(after_va + size, sizeof(uint64_t))) ||
           adopt_offsets(table, view, early_base_va - align_up(size, sizeof(uint64_t)),
                         early_base_va);
}

struct kallsyms *kallsyms_read(struct kernel_view *view, uint64_t digits_va)
{
    struct kallsyms *table = g_new0(struct kallsyms, 1);

    if (read_tokens(table, view, digits_va) && read_names(table, view) && read_offsets(table, view))
        return table;
    kallsyms_free(table);
    return nullptr;
}

void kallsyms_free(struct kallsyms *table)
{
    if (!table)
        return;
    g_free(table->names);
    g_free(table->offsets);
    g_free(table);
}

bool kallsyms_visit(const struct kallsyms *table, kallsyms_visitor *visit, void *context)
{
    size_t position = 0;
    size_t spelled_size = 0;

    for (uint32_t i = 0; i < table->count; i++) {
        struct spelling spelling;
        struct kallsyms_symbol symbol;

        if (!take_symbol(table, i, &position, &spelling, &symbol))
            return false;
        spelled_size += symbol.name_length;
        if (spelled_size > MAX_SPELLED_SIZE)
            return false;
        visit(&symbol, context);
    }
    return true;
}

/* The base needs no second look: the entry point has confirmed it. */
bool kallsyms_verify(const struct kallsyms *table, struct kernel_view *view)
{
    return kernel_view_holds(view, table->tokens_va, table->tokens, table->tokens_size) &&
           kernel_view_holds(view, table->names_va, table->names, table->names_size) &&
           kernel_view_holds(view, table->offsets_va, table->offsets,
                             table->count * sizeof(int32_t));
}
