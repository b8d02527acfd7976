/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fuzz-damage.h"

#include <string.h>

#define MAX_BLOWS 64
#define DELAYED   0x80

enum action {
    SET_1,
    SET_2,
    SET_4,
    SET_8,
    ADD,
    COPY,  /* From another place, which makes cycles and mixes objects up. */
    POINT, /* At another place. */
    ACTION_COUNT,
};

struct blow {
    uint8_t region;
    uint16_t place;
    uint8_t distance;
    uint8_t action;
    uint8_t delay; /* With DELAYED, the rest is a number of reads. */
    uint64_t value;
} __attribute__((packed));

static struct {
    const struct damage *damage;
    struct blow blows[MAX_BLOWS];
    size_t blow_count;
    struct {
        void *at;
        uint64_t word;
    } saved[MAX_BLOWS];
    size_t saved_count;
} the;

void damage_add_region(struct damage *damage, uint64_t va, size_t size)
{
    GPtrArray *places = g_ptr_array_new();

    for (uint64_t at = va; at < va + size; at += sizeof(uint32_t)) {
        if (*(const uint32_t *)fake_linux_at(damage->guest, at))
            g_ptr_array_add(places, GSIZE_TO_POINTER(at));
    }
    if (!damage->regions)
        damage->regions = g_ptr_array_new();
    g_assert(places->len > 0);
    g_ptr_array_add(damage->regions, places);
}

static uint64_t place_va(uint8_t region, uint16_t place)
{
    const GPtrArray *regions = the.damage->regions;
    const GPtrArray *places = regions->pdata[region % regions->len];

    return GPOINTER_TO_SIZE(places->pdata[place % places->len]);
}

static void strike(struct blow blow)
{
    const struct fake_linux *guest = the.damage->guest;
    const enum action action = blow.action % ACTION_COUNT;
    const uint64_t other_va = place_va(blow.region + (blow.value >> 16), blow.value) & ~7ULL;
    uint64_t va = place_va(blow.region, blow.place) + blow.distance % 64;
    uint64_t word = blow.value;

    if (action >= SET_8)
        va &= action == ADD ? ~3ULL : ~7ULL;

    void *at = fake_linux_at(guest, va);

    the.saved[the.saved_count].at = at;
    memcpy(&the.saved[the.saved_count].word, at, sizeof(word));
    if (action == ADD)
        word = the.saved[the.saved_count].word + (int16_t)blow.value;
    else if (action == COPY)
        memcpy(&word, fake_linux_at(guest, other_va), sizeof(word));
    else if (action == POINT)
        word = other_va;
    memcpy(at, &word, action < SET_8 ? 1U << action : sizeof(word));
    the.saved_count++;
}

static void strike_delayed(struct fake_linux *guest, uint64_t)
{
    for (size_t i = 0; i < the.blow_count; i++) {
        if (the.blows[i].delay == DELAYED + guest->reads)
            strike(the.blows[i]);
    }
}

void damage_begin(const struct damage *damage, struct fuzz_input input)
{
    the.damage = damage;
    damage->guest->reads = 0;
    damage->guest->before_read = strike_delayed;
    for (the.blow_count = 0; input.size > 0 && the.blow_count < MAX_BLOWS; the.blow_count++) {
        struct blow *blow = &the.blows[the.blow_count];

        fuzz_take(&input, blow, sizeof(*blow));
        if (!(blow->delay & DELAYED))
            strike(*blow);
    }
}

void damage_end(void)
{
    for (; the.saved_count > 0; the.saved_count--)
        memcpy(the.saved[the.saved_count - 1].at, &the.saved[the.saved_count - 1].word,
               sizeof(uint64_t));
    the.damage->guest->before_read = nullptr;
}

void damage_seed(const struct damage *damage, uint8_t first_byte)
{
    fuzz_seed(&first_byte, sizeof(first_byte));
    for (guint region = 0; region < damage->regions->len; region++) {
        const struct {
            uint8_t first_byte;
            struct blow blows[3];
        } seed = {
            first_byte,
            {{region, 1, 0, ADD, 0, 0}, {region, 9, 0, ADD, 0, 0}, {region, 0, 0, COPY, 0, 2}}};

        fuzz_seed(&seed, sizeof(seed));
    }
}
