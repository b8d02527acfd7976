/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/reader.h"

#include <string.h>

bool reader_load(struct kernel_reader *reader, enum structure structure, uint64_t va,
                 struct kernel_object *object)
{
    object->layout = reader->layout;
    object->va = va;
    object->size = reader->layout->structures[structure].used_bytes;
    return is_kernel_address(va) && object->size != 0 && object->size <= sizeof(object->bytes) &&
           kernel_view_read(&reader->view, va, object->bytes, object->size);
}

uint64_t reader_value(struct kernel_reader *reader, uint64_t va, size_t size)
{
    uint64_t value = 0;

    size = MIN(size, sizeof(value));
    return is_kernel_address(va) && kernel_view_read(&reader->view, va, &value, size) ? value : 0;
}

uint64_t reader_member(struct kernel_reader *reader, uint64_t va, enum member member)
{
    return reader_value(reader, va + reader_offset(reader, member),
                        reader->layout->members[member].size);
}

uint64_t object_word(const struct kernel_object *object, enum member member, unsigned index)
{
    const size_t size = object->layout->members[member].size;
    const size_t start = index * sizeof(uint64_t);
    uint64_t value = 0;

    if (start < size)
        memcpy(&value, object->bytes + object->layout->members[member].offset + start,
               MIN(size, sizeof(value)));
    return value;
}
