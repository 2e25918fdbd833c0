/* The kernel `vectors`, written once for a vector of any width. Each lane has one column, so that
 * its sum is formed in order. The file that includes this one defines
 *
 *   LANES, WIDE_INLINE        the words of a vector, and the attributes of a function on them
 *   words, naturals, floats   vectors of int32, uint32 and float
 *   fused, add_pairs          multiply-adds, of floats and of pairs of int16
 *   from_halves               the floats in the low halves of words
 *   load_pieces               16 bytes of every fourth run
 *   unpack_32, unpack_64      the interleaving of two vectors within 16 bytes */
#ifndef NPU_SIM_HOST_VECTORS_X86_H
#define NPU_SIM_HOST_VECTORS_X86_H

#include "base/low_bit.h"
#include "sim/host/kernels.h"

enum {
    VECTORS = 4, /* of sums, to cover the latency of a multiply-add */
    COLUMNS = VECTORS * LANES,
    SEGMENT_WORDS = 16, /* of the stream that are turned at once */
    /* The float 2^23, whose low bits hold an integer as it is. */
    WHOLE_FLOAT = 0x4b000000,
};

/* One word of each column. */
typedef struct {
    words of[VECTORS];
} panel;

/* How a word of the stream becomes its elements. */
typedef enum { AS_FLOAT, AS_HALF, AS_BRAIN, AS_SMALL_FLOAT, AS_CODE, AS_PAIR } reading;

typedef struct {
    const npu_mac_descriptor *mac;
    const uint32_t *operand;
    const uint8_t *const *runs; /* of the stream */
    const panel *zeros, *scales;
    const float *values; /* of each low-bit float */
} turned_columns;

static WIDE_INLINE words all(int32_t value)
{
    return (words){0} + value;
}

static WIDE_INLINE words field(words word, size_t shift, uint32_t mask)
{
    return (words)((naturals)word >> shift & mask);
}

/* Gives `to` four words in turn, of one vector's runs. */
static WIDE_INLINE void turn_piece(words *to, const uint8_t *const *runs, size_t at)
{
    words rows[4];
    FOR_UNROLLED (r, 4)
        rows[r] = load_pieces(runs + r, at);
    FOR_UNROLLED (high, 2) {
        words first = unpack_32(rows[0], rows[1], high);
        words second = unpack_32(rows[2], rows[3], high);
        to[2 * high] = unpack_64(first, second, false);
        to[2 * high + 1] = unpack_64(first, second, true);
    }
}

/* Gives `to` the runs' words in turn, and up to three more. Returns its end. */
static WIDE_INLINE panel *turn(panel *to, const uint8_t *const *runs, size_t begin, size_t end)
{
    for (size_t at = begin; at < end; at += 16, to += 4) {
        FOR_UNROLLED (v, VECTORS) {
            words piece[4];
            turn_piece(piece, runs + v * LANES, at);
            FOR_UNROLLED (w, 4)
                to[w].of[v] = piece[w];
        }
    }
    return to;
}

static WIDE_INLINE floats look_up(const float *values, words codes)
{
    floats found = {0};
    for (int i = 0; i < LANES; i++)
        found[i] = values[codes[i]];
    return found;
}

/* Element `j` of a word. The codes are unsigned by now. */
static WIDE_INLINE floats widen(words word, size_t j, reading how, size_t bits, words zeros,
                                const float *values)
{
    uint32_t mask = UINT32_MAX >> (32 - bits);
    switch (how) {
    case AS_FLOAT: return (floats)word;
    case AS_HALF: return from_halves(field(word, 16 * j, mask));
    case AS_BRAIN: return (floats)(j ? (naturals)word & ~mask : (naturals)word << 16);
    case AS_SMALL_FLOAT: return look_up(values, field(word, bits * j, mask));
    default: return (floats)(field(word, bits * j, mask) | WHOLE_FLOAT) - (floats)zeros;
    }
}

/* Adds the products of the first `count` elements of a word; or of pairs, as pair_operand has them.
 */
static WIDE_INLINE void add_word(panel *sums, const turned_columns *t, const panel *turned,
                                 size_t word, size_t count, reading how, size_t bits,
                                 const panel *zeros, int32_t signs)
{
    size_t each = 32 / bits / (how == AS_PAIR ? 2 : 1);
    const uint32_t *operand = t->operand + word * each;
    panel codes;
    FOR_UNROLLED (v, VECTORS)
        codes.of[v] = turned[word % SEGMENT_WORDS].of[v] ^ (how >= AS_CODE ? signs : 0);
#pragma GCC unroll 16
    for (size_t j = 0; j < each; j++) {
        if (j == count)
            return;
        words a = all((int32_t)operand[j]);
        FOR_UNROLLED (v, VECTORS) {
            if (how == AS_PAIR)
                sums->of[v] = add_pairs(field(codes.of[v], bits * j, ((1u << bits) - 1) * 0x10001),
                                        zeros->of[v], a, sums->of[v]);
            else
                sums->of[v] = (words)fused(
                    (floats)a, widen(codes.of[v], j, how, bits, zeros->of[v], t->values),
                    (floats)sums->of[v]);
        }
    }
}

/* As add_word takes them: unsigned, and in both halves or as a float. */
static WIDE_INLINE panel zeros_of(const turned_columns *t, size_t block, reading how, size_t bits,
                                  int32_t signs)
{
    const npu_mac_descriptor *mac = t->mac;
    size_t at = mac->zero_table ? block * mac->zeros.element_bytes : 0;
    panel zeros;
    FOR_UNROLLED (v, VECTORS) {
        words word = mac->zero_table ? t->zeros[at / 4].of[v] : all(mac->stream_zero);
        word = field(word ^ signs, at % 4 * 8, UINT32_MAX >> (32 - bits));
        zeros.of[v] = how == AS_PAIR ? word | word << 16 : word | WHOLE_FLOAT;
    }
    return zeros;
}

static WIDE_INLINE floats scale_of(const turned_columns *t, size_t block, size_t v)
{
    words none = {0};
    switch (t->mac->scale_type) {
    case NPU_F32: return (floats)t->scales[block].of[v];
    case NPU_F16: return widen(t->scales[block / 2].of[v], block % 2, AS_HALF, 16, none, NULL);
    case NPU_BF16: return widen(t->scales[block / 2].of[v], block % 2, AS_BRAIN, 16, none, NULL);
    default:
        return widen(t->scales[block / 4].of[v], block % 4, AS_SMALL_FLOAT, 8, none,
                     t->values + NPU_CODES);
    }
}

static WIDE_INLINE words canonical(words sums)
{
    words is_nan = (sums & INT32_MAX) > 0x7f800000;
    return (sums & ~is_nan) | (is_nan & NPU_CANONICAL_NAN);
}

static WIDE_INLINE void add_blocks(panel *totals, const turned_columns *t, reading how, size_t bits)
{
    const npu_mac_descriptor *mac = t->mac;
    size_t each = 32 / bits, length = npu_mac_block(mac), whole = length / each;
    int32_t signs = npu_dtype_min(mac->stream_type) < 0
                        ? (int32_t)(UINT32_MAX / (UINT32_MAX >> (32 - bits)) << (bits - 1))
                        : 0;
    size_t bytes = mac->depth * bits / 8;
    panel sums = *totals, turned[SEGMENT_WORDS];
    for (size_t block = 0, word = 0, blocks = mac->depth / length; block < blocks; block++) {
        panel zeros = zeros_of(t, block, how, bits, signs);
        panel parts = mac->scale_type ? (panel){0} : sums;
        for (size_t end = word + whole, last = end + (length % each != 0); word < last; word++) {
            if (word % SEGMENT_WORDS == 0)
                turn(turned, t->runs, 4 * word,
                     (size_t)npu_min((int64_t)bytes, 4 * (int64_t)(word + SEGMENT_WORDS)));
            if (word < end)
                add_word(&parts, t, turned, word, each, how, bits, &zeros, signs);
            else
                add_word(&parts, t, turned, word, length % each, how, bits, &zeros, signs);
        }
        FOR_UNROLLED (v, VECTORS) {
            floats part =
                how == AS_PAIR ? __builtin_convertvector(parts.of[v], floats) : (floats)parts.of[v];
            sums.of[v] = mac->scale_type
                             ? (words)fused(part, scale_of(t, block, v), (floats)sums.of[v])
                             : parts.of[v];
        }
    }
    FOR_UNROLLED (v, VECTORS)
        totals->of[v] = how != AS_PAIR || mac->scale_type ? canonical(sums.of[v]) : sums.of[v];
}

/* Short runs that lie apart would each wait for a far cache. This fetches one line of the next
 * COLUMNS, which are likely to be spaced as these are. */
static WIDE_INLINE void fetch_next_runs(uintptr_t first, uintptr_t pitch, size_t line)
{
    uintptr_t address = first + (COLUMNS + line % COLUMNS) * pitch + line / COLUMNS * 64;
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* Plain floats in whole pieces are multiplied as they are turned, and never leave the registers. */
static WIDE_INLINE void add_floats(panel *totals, const turned_columns *t, reading how, size_t bits)
{
    size_t each = 32 / bits, bytes = t->mac->depth * bits / 8;
    if (t->mac->scale_type || bytes % 16) {
        add_blocks(totals, t, how, bits);
        return;
    }
    panel sums = *totals;
    const uint32_t *operand = t->operand;
    uintptr_t first = (uintptr_t)t->runs[0], pitch = (uintptr_t)t->runs[1] - first;
    size_t fetched = 0;
    for (size_t at = 0; at < bytes; at += 16, operand += 4 * each) {
        FOR_UNROLLED (v, VECTORS) {
            FOR_UNROLLED (i, LANES / 4 + 1)
                fetch_next_runs(first, pitch, fetched++);
            words piece[4];
            turn_piece(piece, t->runs + v * LANES, at);
            FOR_UNROLLED (k, 4 * each)
                sums.of[v] = (words)fused((floats)all((int32_t)operand[k]),
                                          widen(piece[k / each], k % each, how, bits, all(0), NULL),
                                          (floats)sums.of[v]);
        }
    }
    FOR_UNROLLED (v, VECTORS)
        totals->of[v] = canonical(sums.of[v]);
}

static WIDE_INLINE void add_codes(panel *sums, const turned_columns *t, reading how, int bits)
{
    if (bits == 8)
        add_blocks(sums, t, how, 8);
    else if (bits == 4)
        add_blocks(sums, t, how, 4);
    else
        add_blocks(sums, t, how, 2);
}

/* The elements that lie in the two halves of a word of the stream become one word of int16. */
static void pair_operand(uint32_t *operand, uint32_t depth, uint32_t each)
{
    memset(operand + depth, 0, each * sizeof *operand);
    for (uint32_t first = 0; first < depth; first += each)
        for (uint32_t j = 0; j < each / 2; j++)
            operand[first / 2 + j] = (operand[first + j] & 0xffff) | operand[first + each / 2 + j]
                                                                         << 16;
}

static void list_values(float *values, npu_dtype type)
{
    if (!npu_dtype_is_low_bit(type) || !npu_dtype_is_float(type))
        return;
    for (int code = 0; code < 1 << npu_dtype_bits(type); code++)
        values[code] = npu_code_to_float((uint8_t)code, type);
}

static WIDE_INLINE void multiply_columns(npu_vectors *work, size_t first)
{
    const npu_mac_descriptor *mac = work->mac;
    npu_dtype type = mac->stream_type;
    int bits = npu_dtype_bits(type);
    size_t blocks = mac->depth / npu_mac_block(mac);
    const float *values = (const float *)work->room;
    panel *zeros = (panel *)(work->room + (size_t)2 * NPU_CODES);
    panel *scales = turn(zeros, work->runs[NPU_MAC_ZEROS] + first, 0,
                         mac->zero_table ? blocks * mac->zeros.element_bytes : 0);
    turn(scales, work->runs[NPU_MAC_SCALES] + first, 0,
         mac->scale_type ? blocks * mac->scales.element_bytes : 0);
    const turned_columns t = {mac,   work->operand, work->runs[NPU_MAC_STREAM] + first,
                              zeros, scales,        values};
    panel sums;
    memcpy(&sums, work->sums + first, sizeof sums);
    if (!npu_dtype_is_float(mac->lrm_type))
        add_codes(&sums, &t, AS_PAIR, bits);
    else if (!npu_dtype_is_float(type))
        add_codes(&sums, &t, AS_CODE, bits);
    else if (type == NPU_F32)
        add_floats(&sums, &t, AS_FLOAT, 32);
    else if (type == NPU_F16)
        add_floats(&sums, &t, AS_HALF, 16);
    else if (type == NPU_BF16)
        add_floats(&sums, &t, AS_BRAIN, 16);
    else if (bits == 8)
        add_blocks(&sums, &t, AS_SMALL_FLOAT, 8);
    else
        add_blocks(&sums, &t, AS_SMALL_FLOAT, 4);
    memcpy(work->sums + first, &sums, sizeof sums);
}

static WIDE_INLINE void multiply_vectors(npu_vectors *work)
{
    const npu_mac_descriptor *mac = work->mac;
    uint32_t bits = (uint32_t)npu_dtype_bits(mac->stream_type);
    /* 16-bit integers less a zero point are no int16, and a block must start at a word. */
    if (mac->lrm_type == NPU_I16 || mac->lrm_type == NPU_U16 ||
        (npu_mac_block(mac) < mac->depth && mac->block * bits % 32)) {
        npu_vectors_plainly(work);
        return;
    }
    if (work->is_new && !npu_dtype_is_float(mac->lrm_type))
        pair_operand(work->operand, mac->depth, 32 / bits);
    if (work->is_new) {
        list_values((float *)work->room, mac->stream_type);
        list_values((float *)work->room + NPU_CODES, mac->scale_type);
    }
    for (size_t first = 0; first < work->columns; first += COLUMNS)
        multiply_columns(work, first);
}

#endif
