/* Seeded events and hardware, for the tests of timing, power and traces. */
#ifndef NPU_TESTS_EVENT_SUPPORT_H
#define NPU_TESTS_EVENT_SUPPORT_H

#include "sim/timing/timing.h"
#include "tests/unit/random.h"

enum { TEST_REGIONS = 4 };

/* Cheaper than ck_assert, which reports every success to its parent process. */
#define REQUIRE(seed, condition)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("seed %d: %s", seed, #condition);                                         \
    } while (0)

/* Each seed has its own mix of kinds, so that some fill the queues and others never do. */
void random_events(npu_event *events, size_t count, uint64_t *seed);
/* One core, with a channel of fixed bandwidth in each direction. */
npu_hw random_hw(uint64_t *seed);

/* With TEST_REGIONS regions and a timeline. The test fails if the model does. */
npu_profile profile_events(const npu_hw *hw, const npu_event *events, size_t count,
                           npu_arena *arena);

#endif
