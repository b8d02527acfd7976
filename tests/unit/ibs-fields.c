/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A made-up sample for each rule and erratum of the decoder. */
#include "tests/support/program.h"

#include "decode/ibs/meaning.h"

#define BIT(n)  (1ULL << (n))
#define INVALID (-1)

#define LOAD     BIT(0)
#define STORE    BIT(1)
#define DC_MISS  BIT(7)
#define UC       BIT(14)
#define NO_MAB   BIT(16)
#define LINEAR   BIT(17)
#define PHYSICAL BIT(18)
#define FAR_LOAD (LOAD | DC_MISS | BIT(20))
#define COMP     BIT(50)
#define FETCH_PA BIT(52)

enum cpu {
    K10,
    LLANO,
    BOBCAT,
    BULLDOZER,
    PILEDRIVER,
    CARRIZO,
    JAGUAR,
    ZEN2,
    MILAN,
    VERMEER,
    ZEN4,
    ZEN5,
    ZEN6
};

static const struct processor processors[] = {
    [K10] = {"", 0x10, 0x0a, 0, 0x1f},        [LLANO] = {"", 0x12, 0x01, 0, 0xff},
    [BOBCAT] = {"", 0x14, 0x01, 0, 0xff},     [BULLDOZER] = {"", 0x15, 0x01, 0, 0xff},
    [PILEDRIVER] = {"", 0x15, 0x10, 0, 0xff}, [CARRIZO] = {"", 0x15, 0x60, 0, 0x7ff},
    [JAGUAR] = {"", 0x16, 0x00, 0, 0xff},     [ZEN2] = {"", 0x17, 0x31, 0, 0x3ff},
    [MILAN] = {"", 0x19, 0x01, 0, 0x3ff},     [VERMEER] = {"", 0x19, 0x21, 0, 0x3ff},
    [ZEN4] = {"", 0x19, 0x11, 0, 0xbff},      [ZEN5] = {"", 0x1a, 0x02, 0, 0x81bff},
    [ZEN6] = {"", 0x1a, 0x50, 0, 0x9fbff},
};

static struct ibs_sample op(enum cpu cpu, uint64_t data, uint64_t data2, uint64_t data3)
{
    const uint64_t registers[IBS_OP_REGISTERS] = {UINT64_MAX, 1,          data, data2, data3,
                                                  2,          UINT64_MAX, 4,    1};

    return ibs_decode(ibs_traits(&processors[cpu], false), EVENT_IBS_OP, registers);
}

static struct ibs_sample fetch(enum cpu cpu, uint64_t ctl, uint64_t linear)
{
    const uint64_t registers[IBS_FETCH_REGISTERS] = {ctl, linear, 2, 3};

    return ibs_decode(ibs_traits(&processors[cpu], false), EVENT_IBS_FETCH, registers);
}

static int64_t field_of(struct ibs_sample sample, enum ibs_field_index field)
{
    return ibs_is_valid(&sample, field) ? (int64_t)ibs_value(&sample, field) : INVALID;
}

static const char *class_of(struct ibs_sample sample, const struct ibs_scale *scale)
{
    const uint32_t id = ibs_classify(scale, ibs_facts(&sample));

    return id ? scale->choices[id - 1].name : "?";
}

#define assert_field(sample, field, value) assert_int_equal(field_of(sample, field), value)
#define assert_level(sample, name) assert_string_equal(class_of(sample, &ibs_memory_levels), name)
#define assert_page(sample, name)  assert_string_equal(class_of(sample, &ibs_page_sizes), name)

static void each_family_has_its_own_fields(void **)
{
    /* A letter for each processor, in the order of enum cpu. */
    static const struct {
        enum ibs_field_index field;
        const char *present;
    } rows[] = {
        {OP_BRN_RESYNC, "yyyy........."},       {OP_MISP_RETURN, "yyyy........."},
        {OP_LD_BNK_CON, "yy.y........."},       {OP_ST_BNK_CON, "yy..........."},
        {OP_ST_TO_LD_FWD, "yyyy..y......"},     {OP_ST_TO_LD_CAN, "yy.y........."},
        {OP_L2_MISS, ".....yyyyyyyy"},          {OP_MICROCODE, ".....y.yyyyyy"},
        {OP_RMT_NODE, "y..yyy.yyyyyy"},         {OP_CACHE_HIT_ST, "y..yyy.y..yyy"},
        {OP_RIP_INVALID, ".yyyyyyyyyyyy"},      {OP_BR_TARGET, ".yyyyyyyyyyyy"},
        {OP_BRN_FUSE, ".....y.yyyyyy"},         {OP_LD_RESYNC, ".....y......."},
        {OP_L3_MISS_ONLY, "..........yyy"},     {OP_LD_LAT_EN, "...........yy"},
        {OP_STRM_ST, "............y"},          {OP_RMT_SOCKET, "............y"},
        {OP_DC_L2_TLB_HIT_1G, "yyy..yyyyyy.."},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        char present[G_N_ELEMENTS(processors) + 1] = "";

        for (enum cpu cpu = 0; cpu < G_N_ELEMENTS(processors); cpu++)
            present[cpu] = field_of(op(cpu, BIT(37), 2, FAR_LOAD | STORE), rows[i].field) == INVALID
                               ? '.'
                               : 'y';
        assert_string_equal(present, rows[i].present);
    }
}

static void split_fields_come_whole(void **)
{
    assert_field(op(ZEN2, 0, 0, 0), OP_MAX_CNT, 0x7fffff0);
    assert_field(op(K10, 0, 0, 0), OP_MAX_CNT, 0xffff0);
    assert_field(op(K10, 0, 0, 0), OP_CUR_CNT, 0xfffff);
    assert_field(fetch(ZEN2, 0x123, 1), FETCH_MAX_CNT, 0x1230);
    assert_field(op(ZEN4, 0, 0x44, FAR_LOAD), OP_DATA_SRC, 12);
    assert_field(op(ZEN2, 0, 0x44, FAR_LOAD), OP_DATA_SRC, 4);
}

static void op_fields_need_their_flags(void **)
{
    assert_field(op(ZEN2, BIT(36), 0, 0), OP_BRN_MISP, INVALID);
    assert_field(op(ZEN2, 0, 0, 0), OP_BR_TARGET, INVALID);
    assert_field(op(ZEN2, BIT(38), 0, 0), OP_RIP, INVALID);
    assert_field(op(K10, BIT(38), 0, 0), OP_RIP, 1);
    assert_field(op(ZEN2, 0, 0, DC_MISS | LINEAR), OP_DC_LIN_AD, INVALID);
    assert_field(op(ZEN2, 0, 0, STORE | DC_MISS | BIT(32)), OP_DC_MISS_LAT, INVALID);
    assert_field(op(ZEN2, 0, 0, LOAD | BIT(32)), OP_DC_MISS_LAT, INVALID);
    assert_field(op(ZEN2, 0, 3, LOAD | DC_MISS), OP_DATA_SRC, INVALID);
    assert_field(op(K10, 0, 3, LOAD | DC_MISS), OP_DATA_SRC, 3);
    assert_field(op(ZEN2, 0, 0x10, FAR_LOAD), OP_RMT_NODE, INVALID);
    assert_field(op(ZEN4, 0, 0x23, FAR_LOAD), OP_CACHE_HIT_ST, INVALID);
    assert_field(op(ZEN4, 0, 0x25, FAR_LOAD), OP_CACHE_HIT_ST, 1);
    assert_field(op(ZEN2, 0, 3, FAR_LOAD | UC), OP_DC_MISS, INVALID);
    assert_field(op(ZEN2, 0, 3, FAR_LOAD | UC), OP_DATA_SRC, INVALID);
    assert_field(op(ZEN2, 0, 0, LOAD | PHYSICAL), OP_DC_PHYS_AD, BIT(52) - 1);
    assert_field(op(ZEN4, 0, 0, LOAD | PHYSICAL), OP_DC_PHYS_AD, INVALID);
    assert_field(op(ZEN2, 0, 0, LOAD | BIT(48)), OP_TLB_REFILL_LAT, 1);
    assert_field(op(ZEN4, 0, 0, LOAD | BIT(48)), OP_TLB_REFILL_LAT, INVALID);
    assert_field(op(ZEN4, 0, 0, LOAD), OP_DC_L1_TLB_MISS, INVALID);
    assert_field(op(ZEN4, 0, 0, LOAD | LINEAR), OP_DC_L1_TLB_MISS, 0);
    assert_field(op(ZEN5, 0, 0, LOAD | LINEAR), OP_DC_L1_TLB_MISS, INVALID);
}

static void fetch_fields_need_their_flags(void **)
{
    assert_field(fetch(ZEN2, 0, 1), FETCH_PHYS_AD, INVALID);
    assert_field(fetch(ZEN2, 0, 1), FETCH_L1_TLB_PG_SZ, INVALID);
    assert_field(fetch(ZEN2, 0, 1), FETCH_L2_MISS, INVALID);
    assert_field(fetch(ZEN2, COMP, 1), FETCH_L2_MISS, 0);
    assert_field(fetch(K10, COMP, 1), FETCH_L2_MISS, INVALID);
    assert_field(fetch(ZEN2, COMP, 1), FETCH_OC_MISS, INVALID);
    assert_field(fetch(ZEN5, COMP, 1), FETCH_ITLB_REFILL_LAT, 3);
    assert_field(fetch(ZEN6, COMP, 1), FETCH_ITLB_REFILL_LAT, INVALID);
    assert_field(fetch(ZEN6, COMP, 1), FETCH_LAT, INVALID);
    assert_field(fetch(ZEN6, COMP, 1), FETCH_COMP, 1);
    assert_field(fetch(ZEN6, FETCH_PA, 1), FETCH_LAT, 0);
}

static void errata_void_fields(void **)
{
    /* 484, 717 and 718 */
    assert_field(op(BOBCAT, 0, 3, FAR_LOAD | BIT(13)), OP_DATA_SRC, INVALID);
    assert_field(op(LLANO, 0, 3, FAR_LOAD | BIT(13)), OP_DATA_SRC, 3);
    assert_field(op(BULLDOZER, 0, 0, LOAD | NO_MAB), OP_DC_MISS_NO_MAB_ALLOC, INVALID);
    assert_field(op(PILEDRIVER, 0, 0, LOAD | NO_MAB), OP_DC_MISS_NO_MAB_ALLOC, 1);
    assert_field(op(PILEDRIVER, 0, 0, LOAD | LINEAR), OP_DC_L2_TLB_MISS, INVALID);
    assert_true(ibs_traits(&processors[PILEDRIVER], true) & IBS_HAS_L2_TLB_MISS);
    /* 1197 and 1238 */
    assert_field(fetch(MILAN, COMP, 0), FETCH_LAT, INVALID);
    assert_field(fetch(VERMEER, COMP, 0), FETCH_LAT, 0);
    assert_field(fetch(MILAN, COMP, 1), FETCH_IC_MISS, INVALID);
    /* 1293 */
    assert_field(op(MILAN, 0, 3, FAR_LOAD | BIT(21)), OP_L2_MISS, INVALID);
    assert_field(op(MILAN, 0, 3, FAR_LOAD | NO_MAB), OP_DC_MISS_OPEN_MEM_REQS, INVALID);
    assert_level(op(MILAN, 0, 3, FAR_LOAD | NO_MAB), "miss-buffer");
    assert_level(op(VERMEER, 0, 3, FAR_LOAD | NO_MAB), "DRAM");
    /* 1347 */
    assert_page(fetch(MILAN, FETCH_PA | BIT(53), 1), "16K");
    assert_page(fetch(VERMEER, FETCH_PA | BIT(53), 1), "2M");
}

static void levels_and_page_sizes_follow_the_processor(void **)
{
    assert_level(op(ZEN2, 0, 3, STORE), "L1");
    assert_level(op(ZEN2, 0, 3, STORE | DC_MISS), "L2");
    assert_level(op(K10, 0, 0, LOAD | DC_MISS), "?");
    assert_level(op(ZEN2, 0, 3, LOAD | UC), "uncached");
    assert_level(op(ZEN2, 0, 7, LOAD | UC), "IO");
    assert_level(op(K10, 0, 1, FAR_LOAD), "L3");
    assert_level(op(ZEN2, 0, 1, FAR_LOAD), "?");
    assert_level(op(K10, 0, 0x12, FAR_LOAD), "remote-cache");
    assert_level(op(ZEN2, 0, 0x12, FAR_LOAD), "peer-cache");
    assert_level(op(ZEN2, 0, 4, FAR_LOAD), "remote-cache");
    assert_level(op(ZEN4, 0, 4, FAR_LOAD), "?");
    assert_level(op(ZEN4, 0, 5, FAR_LOAD), "remote-cache");
    assert_level(op(ZEN4, 0, 0x13, FAR_LOAD), "remote-DRAM");
    assert_level(op(ZEN4, 0, 0x40, FAR_LOAD), "CXL");
    assert_page(op(ZEN4, 0, 0, LOAD | LINEAR | BIT(5)), "1G");
    assert_page(op(ZEN4, 0, 0, LOAD | LINEAR | BIT(2) | BIT(6)), "2M");
    assert_page(op(ZEN4, 0, 0, LOAD | LINEAR | PHYSICAL | 0x1c), "?");
    assert_page(op(ZEN5, 0, 0, LOAD | LINEAR | PHYSICAL | 0x1c), "2M");
}

/* Reports decode each signature once, so it must hold every bit that facts depend on. */
static void signatures_settle_facts(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (unsigned round = 0; round < 100000; round++) {
        const enum cpu cpu = round % G_N_ELEMENTS(processors);
        uint64_t words[2][3];

        for (size_t i = 0; i < 3; i++)
            words[0][i] = words[1][i] = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
        words[1][round % 3] ^= BIT(g_rand_int_range(random, 0, 64));

        const struct ibs_sample ops[] = {op(cpu, words[0][0], words[0][1], words[0][2]),
                                         op(cpu, words[1][0], words[1][1], words[1][2])};
        const struct ibs_sample fetches[] = {fetch(cpu, words[0][0], 1),
                                             fetch(cpu, words[1][0], 1)};

        if (ibs_op_signature(words[0][0], words[0][1], words[0][2]) ==
            ibs_op_signature(words[1][0], words[1][1], words[1][2])) {
            assert_int_equal(ops[0].conditions, ops[1].conditions);
            assert_int_equal(ibs_facts(&ops[0]), ibs_facts(&ops[1]));
        }
        if (ibs_fetch_signature(words[0][0], 1) == ibs_fetch_signature(words[1][0], 1))
            assert_int_equal(ibs_facts(&fetches[0]), ibs_facts(&fetches[1]));
    }
}

static void possible_facts_leave_none_out(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);

    for (enum cpu cpu = 0; cpu < G_N_ELEMENTS(processors); cpu++) {
        uint64_t seen = 0;

        for (unsigned round = 0; round < 50000; round++) {
            const struct ibs_sample sample =
                op(cpu, (uint64_t)g_rand_int(random) << 32, g_rand_int(random), g_rand_int(random));

            seen |= ibs_facts(&sample);
        }
        assert_int_equal(ibs_possible_facts(ibs_traits(&processors[cpu], false), EVENT_IBS_OP),
                         seen);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_family_has_its_own_fields),
        cmocka_unit_test(split_fields_come_whole),
        cmocka_unit_test(op_fields_need_their_flags),
        cmocka_unit_test(fetch_fields_need_their_flags),
        cmocka_unit_test(errata_void_fields),
        cmocka_unit_test(levels_and_page_sizes_follow_the_processor),
        cmocka_unit_test(signatures_settle_facts),
        cmocka_unit_test(possible_facts_leave_none_out),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
