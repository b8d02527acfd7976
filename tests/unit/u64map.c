/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/program.h"

#include "decode/base/u64map.h"

static void any_key_is_a_key(void **)
{
    struct u64map map = {};

    assert_int_equal(u64map_get(&map, 0), 0);
    assert_int_equal(*u64map_slot(&map, 0), 0);
    *u64map_slot(&map, 0) = 1;
    *u64map_slot(&map, UINT64_MAX) = 2;
    assert_int_equal(u64map_get(&map, 0), 1);
    assert_int_equal(u64map_get(&map, UINT64_MAX), 2);
    assert_int_equal(u64map_get(&map, 1), 0);
    assert_int_equal(map.count, 2);
    u64map_clear(&map);
    assert_int_equal(map.count, 0);
    assert_int_equal(u64map_get(&map, 0), 0);
}

static void values_survive_growth(void **)
{
    const uint64_t count = 50000;

    for (unsigned shift = 0; shift <= 48; shift += 12) {
        struct u64map map = {};

        for (uint64_t i = 0; i < count; i++)
            *u64map_slot(&map, i << shift) = i + 1;
        for (uint64_t i = 0; i < count; i++)
            assert_int_equal(*u64map_slot(&map, i << shift), i + 1);
        assert_int_equal(map.count, count);
        u64map_clear(&map);
    }
}

static void stale_entries_go(void **)
{
    const uint32_t count = 30000;
    struct u64map map = {};

    for (uint32_t i = 0; i < count; i++)
        *u64map_slot(&map, i) = i + 1;
    u64map_drop_stale(&map);
    assert_int_equal(map.count, count);

    const size_t full_mask = map.mask;

    for (uint32_t i = 0; i < 2 * count; i += 10)
        assert_int_equal(u64map_recall(&map, i), i < count ? i + 1 : 0);
    u64map_drop_stale(&map);
    assert_int_equal(map.count, count / 10);
    assert_true(map.mask < full_mask / 4);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(u64map_get(&map, i), i % 10 ? 0 : i + 1);
    u64map_drop_stale(&map);
    assert_int_equal(map.count, 0);
    u64map_clear(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_key_is_a_key),
        cmocka_unit_test(values_survive_growth),
        cmocka_unit_test(stale_entries_go),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
