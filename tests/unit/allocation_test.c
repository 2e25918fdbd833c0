/* The planner's searches, against ones that look at every byte. */
#include "base/math.h"
#include "compiler/backend/packing.h"
#include "compiler/backend/skyline.h"
#include "tests/unit/ir_support.h"

enum { BYTES = 300, OPS = 70, TENANTS = 60 };

static bool is_free(bool taken[OPS][BYTES], const npu_tenant *tenant, int64_t address)
{
    for (int op = tenant->first_op; op <= tenant->last_op; op++)
        for (int64_t at = address; at < address + tenant->bytes; at++)
            if (taken[op][at])
                return false;
    return true;
}

static void check_packing(npu_scope *scope, uint64_t *seed)
{
    int ops = pick(seed, 1, OPS), longest = pick(seed, 0, ops), largest = pick(seed, 1, 30);
    npu_tenant tenants[TENANTS];
    for (int i = 0; i < TENANTS; i++) {
        int first = pick(seed, 0, ops - 1), last = first + pick(seed, 0, longest);
        tenants[i] = (npu_tenant){
            .first_op = first, .last_op = (int32_t)npu_min(last, ops - 1), .buffer = i};
        tenants[i].bytes = pick(seed, 0, largest);
        tenants[i].priority = pick(seed, 0, 9);
    }
    int64_t end = npu_pack(scope, tenants, TENANTS, (size_t)ops, BYTES), highest = 0;
    bool taken[OPS][BYTES] = {{false}};
    int64_t ceilings[OPS] = {0};
    for (const npu_tenant *t = tenants; t < tenants + TENANTS; t++) {
        int64_t address = 0;
        while (address + t->bytes <= BYTES && !is_free(taken, t, address))
            address++;
        ck_assert_int_eq(t->address, address + t->bytes <= BYTES ? address : -1);
        for (int op = t->first_op; t->address >= 0 && op <= t->last_op; op++) {
            memset(&taken[op][address], true, (size_t)t->bytes);
            ceilings[op] = npu_max(ceilings[op], address + t->bytes);
            highest = npu_max(highest, ceilings[op]);
        }
    }
    ck_assert_int_eq(end, highest);
    ck_assert_mem_eq(npu_tenant_ceilings(scope, tenants, TENANTS, (size_t)ops), ceilings,
                     (size_t)ops * sizeof *ceilings);
}

SCOPED_TEST(each_tenant_gets_the_lowest_address_that_is_free_for_its_life)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++)
        check_packing(scope, &seed);
}

static npu_roof soonest_place(const int64_t *free_from, int64_t bytes, int64_t soonest)
{
    npu_roof best = {0, NPU_HELD};
    for (int64_t begin = 0; begin + bytes <= BYTES; begin++) {
        int64_t latest = soonest;
        for (int64_t at = begin; at < begin + bytes; at++)
            latest = npu_max(latest, free_from[at]);
        if (latest < best.free_from)
            best = (npu_roof){begin, latest};
    }
    return best;
}

SCOPED_TEST(the_skyline_gives_the_lowest_place_that_is_free_the_soonest)
{
    uint64_t seed = 1;
    npu_skyline skyline = npu_skyline_start(scope, BYTES);
    int64_t free_from[BYTES] = {0};
    for (int task = 0; task < 5000; task++) {
        int begin = pick(&seed, 0, BYTES - 1);
        int64_t bytes = npu_min(pick(&seed, 0, 20), BYTES - begin);
        int64_t value = pick(&seed, 0, 3) ? task : NPU_HELD;
        npu_skyline_set(&skyline, begin, bytes, value);
        for (int64_t at = begin; at < begin + bytes; at++)
            free_from[at] = value;
        skyline.horizon = npu_max(0, task - 60);
        int64_t wanted = pick(&seed, 0, 70), of_use_from = task - pick(&seed, 0, 100);
        npu_roof found = npu_skyline_find(&skyline, wanted, of_use_from);
        npu_roof expected = soonest_place(free_from, wanted, npu_max(skyline.horizon, of_use_from));
        ck_assert_int_eq(found.begin, expected.begin);
        ck_assert_int_eq(found.free_from, expected.free_from);
    }
}

NPU_RUN_TESTS("allocation", each_tenant_gets_the_lowest_address_that_is_free_for_its_life,
              the_skyline_gives_the_lowest_place_that_is_free_the_soonest)
