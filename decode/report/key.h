/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A key is something to group or filter samples by. Its value follows from the
 * id in one column, so it is worked out once an id and not once a sample.
 * In the two columns of data addresses, the address itself stands for the id.
 */
#pragma once

#include "decode/recording/recording.h"

#define KEY_UNKNOWN_TEXT "[unknown]"

/* In the order in which `script` prints them. */
enum key_index {
    KEY_CPU,
    KEY_DOMAIN,
    KEY_DOMID,
    KEY_UUID,
    KEY_VCPU,
    KEY_PID,
    KEY_TID,
    KEY_COMM,
    KEY_CGROUP,
    KEY_ROOT,
    KEY_REASON,
    KEY_IP,
    KEY_MODE,
    KEY_DSO,
    KEY_SYM,
    KEY_SRCLINE,
    KEY_SYMOFF, /* `script` leaves this one out, and the next unless there are many. */
    KEY_HOST,
    KEY_MEM, /* It prints the rest for IBS samples only. */
    KEY_TLB,
    KEY_PAGE,
    KEY_NODE,
    KEY_DADDR,
    KEY_PADDR,
    KEY_LINE,
    KEY_WIDTH,
    KEY_COUNT,
};

enum key_type {
    KEY_IS_NAME,
    KEY_IS_NUMBER,
    KEY_IS_ADDRESS,
    KEY_IS_PLACE, /* A name and an offset from it; without a name, an address. */
};

struct key_value {
    bool known;
    bool is_path;     /* Text shows the name without its folder. */
    const char *name; /* Lives as long as the recording. */
    uint64_t number;
};

struct key {
    const char *name;
    const char *alias; /* perf's word for it, or NULL. */
    const char *help;
    enum key_type type;
    enum column_kind column;
    struct key_value (*value)(const struct recording *recording, uint64_t id);
};

extern const struct key all_keys[KEY_COUNT];
extern const char *const mode_names[MODE_COUNT + 1]; /* Ends with NULL. */

/* The value of the key `domain`. */
struct key_value key_domain_name(const struct recorded_domain *recorded);

struct key_list {
    const struct key *keys[KEY_COUNT];
    size_t count;
};

void key_list_append(struct key_list *list, enum key_index key);
/* The key's place in the list, or the list's count. */
size_t key_list_find(const struct key_list *list, enum key_index key);
/* Adds the keys of a comma list, but for those that are there already. */
bool key_list_add(struct key_list *list, const char *names, GError **error);
