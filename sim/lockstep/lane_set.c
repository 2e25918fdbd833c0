#include "sim/lockstep/lane_set.h"

#include <string.h>

#include "base/simd.h"

#if NPU_HOST_X86
#include <immintrin.h>
#endif

enum { FULL_BLOCK = (1 << NPU_LANE_BLOCK) - 1 };

/* A table, unlike a shift, vectorizes on every host. */
static const uint32_t lane_bit[NPU_LANE_BLOCK] = {0x1,    0x2,    0x4,    0x8,   0x10,  0x20,
                                                  0x40,   0x80,   0x100,  0x200, 0x400, 0x800,
                                                  0x1000, 0x2000, 0x4000, 0x8000};

static NPU_ALWAYS_INLINE uint32_t ones_if(bool condition)
{
    return -(uint32_t)condition;
}

static NPU_ALWAYS_INLINE bool has_whole_blocks(const npu_lane_set *set)
{
    return set->count == (set->end - set->first) * NPU_LANE_BLOCK;
}

static NPU_ALWAYS_INLINE void commit(uint32_t *restrict to, const uint32_t *restrict from,
                                     const npu_lane_set *restrict set)
{
    if (has_whole_blocks(set)) {
        size_t first = (size_t)set->first * NPU_LANE_BLOCK;
        memcpy(to + first, from + first, set->count * sizeof *to);
        return;
    }
    for (size_t block = set->first; block < set->end; block++) {
        uint32_t bits = set->bits[block];
        for (size_t i = 0; i < NPU_LANE_BLOCK; i++) {
            size_t lane = block * NPU_LANE_BLOCK + i;
            to[lane] ^= (to[lane] ^ from[lane]) & ones_if(bits & lane_bit[i]);
        }
    }
}

static NPU_ALWAYS_INLINE npu_word_range range(const uint32_t *words, const npu_lane_set *set)
{
    uint32_t least[NPU_LANE_BLOCK], most[NPU_LANE_BLOCK] = {0};
    memset(least, 0xff, sizeof least);
    for (size_t block = set->first; block < set->end; block++) {
        uint32_t bits = set->bits[block];
        for (size_t i = 0; i < NPU_LANE_BLOCK; i++) {
            uint32_t word = words[block * NPU_LANE_BLOCK + i], in = ones_if(bits & lane_bit[i]);
            least[i] = (word | ~in) < least[i] ? word | ~in : least[i];
            most[i] = (word & in) > most[i] ? word & in : most[i];
        }
    }
    npu_word_range all = {UINT32_MAX, 0};
    for (size_t i = 0; i < NPU_LANE_BLOCK; i++) {
        all.least = least[i] < all.least ? least[i] : all.least;
        all.most = most[i] > all.most ? most[i] : all.most;
    }
    return all;
}

static NPU_ALWAYS_INLINE bool are_apart(const uint32_t *words, const uint32_t *others,
                                        uint32_t distance, const npu_lane_set *set, bool is_whole)
{
    uint32_t wrong[NPU_LANE_BLOCK] = {0}, any = 0;
    for (size_t block = set->first; block < set->end; block++) {
        uint32_t bits = is_whole ? FULL_BLOCK : set->bits[block];
        const uint32_t *word = words + block * NPU_LANE_BLOCK;
        const uint32_t *other = others + block * NPU_LANE_BLOCK;
#pragma GCC unroll 16
        for (size_t i = 0; i < NPU_LANE_BLOCK; i++)
            wrong[i] |= ((other[i] + distance) ^ word[i]) & ones_if(bits & lane_bit[i]);
    }
    for (size_t i = 0; i < NPU_LANE_BLOCK; i++)
        any |= wrong[i];
    return !any;
}

static NPU_ALWAYS_INLINE void load_groups(uint32_t *restrict words, const uint8_t *restrict memory,
                                          const npu_lane_group *restrict groups, size_t count)
{
    typedef uint32_t group_words __attribute__((vector_size(NPU_LANE_GROUP * sizeof(uint32_t))));
    for (const npu_lane_group *group = groups; group < groups + count; group++) {
        group_words loaded = {0};
        if (group->is_one_word) {
            uint32_t word;
            memcpy(&word, memory + group->offset, sizeof word);
            loaded += word;
        } else {
            memcpy(&loaded, memory + group->offset, sizeof loaded);
        }
        memcpy(words + group->lane, &loaded, sizeof loaded);
    }
}

static void trim(npu_lane_set *set)
{
    if (!set->count)
        set->end = set->first;
    while (set->first < set->end && !set->bits[set->first])
        set->first++;
    while (set->first < set->end && !set->bits[set->end - 1])
        set->end--;
}

/* A bit for each word of a block that is at most `limit`. */
typedef uint32_t block_test(const uint32_t *words, uint32_t limit);

static NPU_ALWAYS_INLINE uint32_t portable_at_most(const uint32_t *words, uint32_t limit)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < NPU_LANE_BLOCK; i++)
        bits |= lane_bit[i] & ones_if(words[i] <= limit);
    return bits;
}

#if NPU_HOST_X86
NPU_TARGET_AVX2 static inline uint32_t avx2_at_most(const uint32_t *words, uint32_t limit)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < NPU_LANE_BLOCK; i += 8) {
        __m256i half = _mm256_loadu_si256((const __m256i *)(words + i));
        __m256i lower = _mm256_min_epu32(half, _mm256_set1_epi32((int)limit));
        bits |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(half, lower)))
                << i;
    }
    return bits;
}

NPU_TARGET_AVX512 static inline uint32_t avx512_at_most(const uint32_t *words, uint32_t limit)
{
    return _mm512_cmple_epu32_mask(_mm512_loadu_si512(words), _mm512_set1_epi32((int)limit));
}
#endif

static NPU_ALWAYS_INLINE void split(npu_lane_set *restrict low, npu_lane_set *restrict set,
                                    const uint32_t *restrict words, uint32_t limit,
                                    block_test *at_most)
{
    uint32_t count = 0;
    for (size_t block = set->first; block < set->end; block++) {
        uint32_t bits = at_most(words + block * NPU_LANE_BLOCK, limit) & set->bits[block];
        low->bits[block] = (uint16_t)bits;
        set->bits[block] ^= (uint16_t)bits;
        count += (uint32_t)__builtin_popcount(bits);
    }
    low->first = set->first;
    low->end = set->end;
    low->count = count;
    set->count -= count;
    trim(low);
    trim(set);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_KERNELS(host, target)                                                               \
    target static void host##_commit(uint32_t *to, const uint32_t *from, const npu_lane_set *set)  \
    {                                                                                              \
        commit(to, from, set);                                                                     \
    }                                                                                              \
    target static npu_word_range host##_range(const uint32_t *words, const npu_lane_set *set)      \
    {                                                                                              \
        return range(words, set);                                                                  \
    }                                                                                              \
    target static void host##_split(npu_lane_set *low, npu_lane_set *set, const uint32_t *words,   \
                                    uint32_t limit)                                                \
    {                                                                                              \
        split(low, set, words, limit, host##_at_most);                                             \
    }                                                                                              \
    target static bool host##_are_apart(const uint32_t *words, const uint32_t *others,             \
                                        uint32_t distance, const npu_lane_set *set)                \
    {                                                                                              \
        return has_whole_blocks(set) ? are_apart(words, others, distance, set, true)               \
                                     : are_apart(words, others, distance, set, false);             \
    }                                                                                              \
    target static void host##_load_groups(uint32_t *words, const uint8_t *memory,                  \
                                          const npu_lane_group *groups, size_t count)              \
    {                                                                                              \
        load_groups(words, memory, groups, count);                                                 \
    }                                                                                              \
    static const npu_set_kernels host##_kernels = {host##_commit, host##_range, host##_split,      \
                                                   host##_are_apart, host##_load_groups};
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_KERNELS(portable, )
#if NPU_HOST_X86
DEFINE_KERNELS(avx2, NPU_TARGET_AVX2)
DEFINE_KERNELS(avx512, NPU_TARGET_AVX512)
#endif

const npu_set_kernels *npu_set_kernels_for(npu_host_kernels host)
{
#if NPU_HOST_X86
    if (host == NPU_HOST_AVX2 || host == NPU_HOST_AVX512)
        return host == NPU_HOST_AVX2 ? &avx2_kernels : &avx512_kernels;
#endif
    (void)host;
    return &portable_kernels;
}

void npu_set_fill(npu_lane_set *set, uint32_t count)
{
    set->count = count;
    set->first = 0;
    set->end = count / NPU_LANE_BLOCK;
    memset(set->bits, 0xff, set->end * sizeof *set->bits);
    if (count % NPU_LANE_BLOCK)
        set->bits[set->end++] = (uint16_t)((1U << count % NPU_LANE_BLOCK) - 1);
}

void npu_set_copy(npu_lane_set *to, const npu_lane_set *from)
{
    memcpy(to, from, offsetof(npu_lane_set, bits) + from->end * sizeof *from->bits);
}

bool npu_set_equals(const npu_lane_set *a, const npu_lane_set *b)
{
    return a->first == b->first && a->end == b->end &&
           !memcmp(a->bits + a->first, b->bits + a->first, (a->end - a->first) * sizeof *a->bits);
}

void npu_set_join(npu_lane_set *to, const npu_lane_set *from)
{
    while (to->first > from->first)
        to->bits[--to->first] = 0;
    while (to->end < from->end)
        to->bits[to->end++] = 0;
    for (uint32_t block = from->first; block < from->end; block++)
        to->bits[block] |= from->bits[block];
    to->count += from->count;
}

void npu_set_list(uint32_t *lanes, const npu_lane_set *set)
{
    for (uint32_t block = set->first; block < set->end; block++) {
        uint32_t bits = set->bits[block], start = block * NPU_LANE_BLOCK;
        if (bits == FULL_BLOCK) {
            for (uint32_t i = 0; i < NPU_LANE_BLOCK; i++)
                lanes[i] = start + i;
            lanes += NPU_LANE_BLOCK;
            continue;
        }
        for (; bits; bits &= bits - 1)
            *lanes++ = start + (uint32_t)__builtin_ctz(bits);
    }
}
