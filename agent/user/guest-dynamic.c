/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Only the hash tables tell how many symbols there are. Holes in them may lower the
 * count, and must never raise it: what follows the table would be taken for symbols.
 */
#include "agent/user/guest-dynamic.h"

#include <string.h>

#define MAX_DYNAMIC_BYTES (UINT64_C(64) << 10)
#define MAX_BUCKET_BYTES  (UINT64_C(4) << 20)
#define MAX_CHAIN_LINKS   4096

#define WORD_BYTES ((uint64_t)sizeof(uint32_t))

/* Addresses are as linked, and 0 where there is no such entry. */
struct dynamic_entries {
    uint64_t symbols_va, strings_va, hash_va, gnu_hash_va;
    uint64_t strings_bytes;
};

/* A filter follows it, then the first symbol of each bucket, then a link for each symbol. */
struct gnu_hash_header {
    uint32_t bucket_count, first_hashed_symbol, filter_length, filter_shift;
};

struct search {
    Elf *elf;
    struct file_copy *copy;
    struct allowance *allowance;
    enum fetch_result result; /* The worst so far. */
};

static bool fall_short(struct search *search, enum fetch_result result)
{
    search->result = MAX(search->result, result);
    return false;
}

static bool grant(struct search *search, uint64_t bytes, uint64_t most_bytes)
{
    if (bytes > most_bytes)
        return fall_short(search, FETCH_REFUSED);
    return allowance_grant_load(search->allowance, bytes) || fall_short(search, FETCH_POSTPONED);
}

/* Fetches what the guest has of a range. Fails unless one segment holds all of it. */
static bool fetch_linked(struct search *search, uint64_t va, uint64_t size, uint64_t *offset)
{
    GElf_Phdr load;

    for (int i = 0; gelf_getphdr(search->elf, i, &load); i++) {
        const uint64_t inside = va - load.p_vaddr;

        if (load.p_type != PT_LOAD || inside >= load.p_filesz || size > load.p_filesz - inside)
            continue;
        *offset = load.p_offset + inside;
        if (*offset > search->copy->size || size > search->copy->size - *offset)
            break;
        if (!file_copy_fetch(search->copy, *offset, size))
            fall_short(search, FETCH_HOLES);
        return true;
    }
    return fall_short(search, FETCH_REFUSED);
}

/* 0 if it cannot be had. */
static uint32_t fetch_word(struct search *search, uint64_t va)
{
    uint64_t offset;

    return fetch_linked(search, va, WORD_BYTES, &offset) ? file_copy_word(search->copy, offset) : 0;
}

static bool read_entries(struct search *search, struct dynamic_entries *entries)
{
    GElf_Phdr segment;
    GElf_Dyn entry;

    if (!guest_elf_find_segment(search->elf, PT_DYNAMIC, nullptr, &segment))
        return fall_short(search, FETCH_REFUSED);
    if (!grant(search, segment.p_filesz, MAX_DYNAMIC_BYTES))
        return false;
    if (!file_copy_fetch(search->copy, segment.p_offset, segment.p_filesz))
        return fall_short(search, FETCH_HOLES);

    Elf_Data *data =
        elf_getdata_rawchunk(search->elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);

    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_SYMTAB)
            entries->symbols_va = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRTAB)
            entries->strings_va = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            entries->strings_bytes = entry.d_un.d_val;
        else if (entry.d_tag == DT_HASH)
            entries->hash_va = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_GNU_HASH)
            entries->gnu_hash_va = entry.d_un.d_ptr;
    }
    return (entries->symbols_va && entries->strings_va) || fall_short(search, FETCH_REFUSED);
}

/* The last symbol ends the chain that starts last. */
static uint64_t count_by_gnu_hash(struct search *search, uint64_t va)
{
    struct gnu_hash_header header;
    uint64_t offset;
    uint64_t last = 0;

    if (!fetch_linked(search, va, sizeof(header), &offset) ||
        !file_copy_has(search->copy, offset, sizeof(header)))
        return 0;
    memcpy(&header, search->copy->bytes + offset, sizeof(header));

    const uint64_t buckets_va =
        va + sizeof(header) + gelf_fsize(search->elf, ELF_T_ADDR, header.filter_length, EV_CURRENT);
    const uint64_t bucket_bytes = header.bucket_count * WORD_BYTES;

    if (!grant(search, bucket_bytes, MAX_BUCKET_BYTES) ||
        !fetch_linked(search, buckets_va, bucket_bytes, &offset))
        return 0;
    for (uint64_t at = 0; at < bucket_bytes; at += WORD_BYTES) {
        const uint32_t first = file_copy_word(search->copy, offset + at);

        last = MAX(last, first);
    }
    if (last == 0 || last < header.first_hashed_symbol)
        return 0;

    for (unsigned i = 0; i < MAX_CHAIN_LINKS; i++, last++) {
        const uint32_t link = fetch_word(
            search, buckets_va + bucket_bytes + (last - header.first_hashed_symbol) * WORD_BYTES);

        if (link == 0 || (link & 1))
            break;
    }
    return last + 1;
}

static uint64_t count_symbols(struct search *search, const struct dynamic_entries *entries)
{
    /* The older table states the count, in its second word. */
    const uint32_t count = entries->hash_va ? fetch_word(search, entries->hash_va + WORD_BYTES) : 0;

    return count || !entries->gnu_hash_va ? count : count_by_gnu_hash(search, entries->gnu_hash_va);
}

enum fetch_result guest_dynamic_fetch(struct guest_elf *elf, struct allowance *allowance)
{
    struct search search = {elf->file->elf, elf->copy, allowance, FETCH_WHOLE};
    struct dynamic_entries entries = {};

    if (!read_entries(&search, &entries))
        return search.result;

    struct elf_table_place place = {
        .symbols_bytes =
            gelf_fsize(search.elf, ELF_T_SYM, count_symbols(&search, &entries), EV_CURRENT),
        .strings_bytes = MIN(entries.strings_bytes, FILE_COPY_MAX_BYTES),
    };

    if (place.symbols_bytes > 0 &&
        grant(&search, place.symbols_bytes + place.strings_bytes, ALLOWANCE_MAX_LOAD_BYTES) &&
        fetch_linked(&search, entries.symbols_va, place.symbols_bytes, &place.symbols_offset) &&
        fetch_linked(&search, entries.strings_va, place.strings_bytes, &place.strings_offset))
        elf->dynamic = place;
    return search.result;
}
