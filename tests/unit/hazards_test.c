#include "base/math.h"
#include "isa/hazards.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

static const uint32_t DEPTHS[NPU_QUEUES] = {1, NPU_FLOW_QUEUE, NPU_DMA_QUEUE, NPU_DMA_QUEUE};

/* Each queue's outstanding work, newest first. */
typedef struct {
    npu_claim work[NPU_QUEUES][NPU_DMA_QUEUE];
    uint32_t count[NPU_QUEUES];
} plain_queues;

static bool conflicts(const npu_claim *a, const npu_claim *b)
{
    for (const npu_access *x = a->accesses; x < a->accesses + a->count; x++)
        for (const npu_access *y = b->accesses; y < b->accesses + b->count; y++)
            if (x->memory == y->memory && (x->write || y->write) &&
                npu_max((int64_t)x->begin, (int64_t)y->begin) <
                    npu_min((int64_t)x->end, (int64_t)y->end))
                return true;
    return false;
}

static uint32_t plain_allowed(const plain_queues *queues, npu_queue_kind kind,
                              const npu_claim *work)
{
    uint32_t later = 0;
    while (later < queues->count[kind] && !conflicts(work, &queues->work[kind][later]))
        later++;
    return later;
}

static bool plain_issue(plain_queues *queues, npu_queue_kind own, const npu_claim *work)
{
    for (npu_queue_kind kind = 0; kind < NPU_QUEUES; kind++)
        for (uint32_t i = 0; kind != own && i < queues->count[kind]; i++)
            if (conflicts(work, &queues->work[kind][i]))
                return false;
    memmove(queues->work[own] + 1, queues->work[own], (NPU_DMA_QUEUE - 1) * sizeof *work);
    queues->work[own][0] = *work;
    queues->count[own] += queues->count[own] < DEPTHS[own];
    return true;
}

/* As the instructions do, it reaches each memory at most twice, and by DMA once. */
static npu_claim random_work(npu_queue_kind kind, uint32_t spread, uint64_t *seed)
{
    bool dma = kind >= NPU_QUEUE_LOAD;
    npu_claim work = {.name = "work", .count = dma ? 2 : 1 + random_below(seed, 3)};
    for (uint32_t i = 0; i < work.count; i++) {
        uint64_t begin = random_below(seed, spread);
        work.accesses[i] = (npu_access){begin, begin + random_below(seed, 8),
                                        (npu_memory_kind)(dma + i % 2), random_below(seed, 2)};
    }
    return work;
}

START_TEST(hazards_are_those_that_comparing_every_pair_finds)
{
    int refused = 0, issued = 0;
    for (int round = 0; round < 40; round++) {
        uint64_t seed = (uint64_t)round;
        npu_hazards hazards = {0};
        plain_queues plain = {0};
        for (int i = 0; i < 3000; i++) {
            npu_queue_kind kind = random_below(&seed, NPU_QUEUES);
            if (!random_below(&seed, 2 + 10 * (uint32_t)round)) {
                uint32_t left = random_below(&seed, 6);
                npu_hazards_wait(&hazards, kind, left);
                plain.count[kind] = (uint32_t)npu_min(plain.count[kind], left);
            }
            npu_claim work = random_work(kind, 16U << round % 9, &seed);
            npu_queue_kind other = (npu_queue_kind)(i % NPU_QUEUES);
            REQUIRE(round, npu_hazards_allowed(&hazards, other, &work) ==
                               plain_allowed(&plain, other, &work));
            npu_error err;
            bool taken = npu_hazards_issue(&hazards, kind, &work, &err) == NPU_OK;
            REQUIRE(round, taken == plain_issue(&plain, kind, &work));
            ++*(taken ? &issued : &refused);
        }
    }
    ck_assert_int_gt(npu_min(issued, refused), 10000);
}
END_TEST

NPU_RUN_TESTS("hazards", hazards_are_those_that_comparing_every_pair_finds)
