/* Random orders on a crew, against the same orders done one after the other. */
#include <stdlib.h>

#include "sim/host/crew.h"
#include "tests/unit/random.h"
#include "tests/unit/run_tests.h"

enum { BYTES = 1 << 14, LONGEST = 96, ORDERS = 30000, MOST_SHARES = 4 };

typedef struct {
    uint32_t share, shares;
    uint64_t sum; /* of every order's padding, which shows that each came whole and in turn */
} worker;

/* Each share reads all of `from`, and changes its own bytes of `to`. */
typedef struct {
    const uint8_t *from;
    uint8_t *to;
    uint32_t count, padding;
    uint8_t bytes[NPU_MOST_ORDER_BYTES - 32];
} mix_order;

static void mix(void *user, const void *details)
{
    worker *w = user;
    const mix_order *order = details;
    uint32_t sum = 0;
    for (uint32_t i = 0; i < order->count; i++)
        sum = 31 * sum + order->from[i];
    for (uint32_t i = w->share; i < order->count; i += w->shares)
        order->to[i] = (uint8_t)(3 * order->to[i] + sum + i);
    for (uint32_t i = 0; i < order->padding; i += 64)
        w->sum = 31 * w->sum + order->bytes[i];
}

static void draw_order(mix_order *order, uint8_t *memory, uint64_t *seed, bool idle)
{
    uint32_t half = random_below(seed, 2) * BYTES / 2;
    order->from = memory + half + random_below(seed, BYTES / 2 - LONGEST);
    order->to = memory + (BYTES / 2 - half) + random_below(seed, BYTES / 2 - LONGEST);
    order->count = idle ? 0 : random_below(seed, LONGEST);
    order->padding = one_in(seed, 50) ? random_below(seed, sizeof order->bytes) : 1;
    memset(order->bytes, (int)random_below(seed, 256), order->padding);
}

/* Without a crew, the caller does every share. */
static uint64_t run_orders(uint8_t *memory, npu_crew *crew, uint32_t shares)
{
    worker workers[MOST_SHARES];
    void *pointers[MOST_SHARES] = {0};
    for (uint32_t i = 0; i < shares; i++) {
        workers[i] = (worker){.share = i, .shares = shares};
        pointers[i] = &workers[i];
    }
    uint64_t seed = shares, result = 0;
    mix_order order;
    for (int n = 0; n < ORDERS; n++) {
        /* Some stretches, longer than the ring, touch nothing common. */
        draw_order(&order, memory, &seed, n / 3000 % 3 == 2);
        for (uint32_t i = 0; i < shares && !crew; i++)
            mix(&workers[i], &order);
        if (crew)
            npu_crew_post(crew, &(npu_crew_order){mix,
                                                  pointers,
                                                  &order,
                                                  offsetof(mix_order, bytes) + order.padding,
                                                  {{order.from, order.from + order.count, false},
                                                   {order.to, order.to + order.count, true}}});
        if (one_in(&seed, 5000)) {
            npu_crew_finish(crew);
            result = 31 * result + memory[random_below(&seed, BYTES)]++;
        }
    }
    npu_crew_finish(crew);
    for (uint32_t i = 0; i < shares; i++)
        result = 31 * result + workers[i].sum;
    return result;
}

static void compare(uint32_t threads, uint32_t shares)
{
    uint8_t *expected = calloc(2, BYTES), *actual = expected + BYTES;
    npu_crew *crew;
    npu_error err;
    ck_assert_int_eq(npu_crew_create(&crew, threads, &err), NPU_OK);
    ck_assert_uint_eq(run_orders(actual, crew, shares), run_orders(expected, NULL, shares));
    ck_assert(memcmp(actual, expected, BYTES) == 0);
    npu_crew_free(crew);
    free(expected);
}

START_TEST(orders_take_effect_as_if_one_after_the_other)
{
    for (uint32_t threads = 1; threads <= MOST_SHARES; threads++)
        compare(threads, threads);
}
END_TEST

START_TEST(a_thread_may_have_no_share)
{
    compare(3, 2);
}
END_TEST

NPU_RUN_TESTS("crew", orders_take_effect_as_if_one_after_the_other, a_thread_may_have_no_share)
