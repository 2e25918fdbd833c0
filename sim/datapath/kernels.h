/* The inner loops of the datapath, for each kind of host. All give the same bits. They work on
 * octets: eight consecutive PEs, starting at a multiple of eight. */
#ifndef NPU_SIM_DATAPATH_KERNELS_H
#define NPU_SIM_DATAPATH_KERNELS_H

#include "base/dtype.h"
#include "sim/datapath/walk.h"
#include "sim/host.h"

enum {
    NPU_OCTET = 8,
    NPU_PANEL = 2 * NPU_OCTET,
    NPU_GEMM_COLUMNS = 8,
    NPU_PACKED_OCTETS = 6, /* a product is fastest for a multiple of these */
    NPU_OVERHANG = 64, /* bytes that a kernel may read after a stream, or write after its copy */
    NPU_CANONICAL_NAN = 0x7fc00000,
};

/* A MAC's operands are packed into words of one of these forms, less their zero points. */
typedef enum {
    NPU_FORM_QUAD, /* four uint8 in the LRM and four int8 in the stream, zero points left in */
    NPU_FORM_PAIR, /* two int16, from 8-bit operands */
    NPU_FORM_INT,  /* an int32, from 16-bit operands */
    NPU_FORM_FLOAT,
} npu_form;

/* Calls body(work, work->form) with a constant form, which is not NPU_FORM_QUAD. */
#define NPU_FOR_FORM(body, work)                                                                   \
    ((work)->form == NPU_FORM_PAIR  ? body(work, NPU_FORM_PAIR)                                    \
     : (work)->form == NPU_FORM_INT ? body(work, NPU_FORM_INT)                                     \
                                    : body(work, NPU_FORM_FLOAT))

typedef struct {
    npu_form form;
    npu_dtype type;
    uint32_t depth; /* in elements */
    uint32_t words; /* that they become; the last is filled out with zeros */
} npu_packing;

/* Packed operands lie [panel][word][NPU_PANEL]. */
static inline size_t npu_packed_at(uint32_t octet, uint32_t words)
{
    return (size_t)(octet / 2) * words * NPU_PANEL + (size_t)(octet % 2) * NPU_OCTET;
}

/* Operands in LRM: `first` is the word of the first PE in which they start, at `byte`. */
typedef struct {
    const uint32_t *first;
    size_t pitch;
    uint32_t byte;
    uint32_t octets;
    int32_t zero;
    const int32_t *zeros; /* for each PE, in place of `zero`; or NULL */
} npu_pack_source;

/* sums[octet][offsets[c] + lane] += starts[c] + the dot product of the lane with stream c. Columns
 * from `columns` on repeat the last. Only NPU_FORM_QUAD has starts. */
typedef struct {
    npu_form form;
    bool clear;
    uint32_t words, octets, columns;
    const uint32_t *packed;
    uint32_t *const *sums;
    const uint8_t *streams[NPU_GEMM_COLUMNS];
    size_t offsets[NPU_GEMM_COLUMNS];
    uint32_t starts[NPU_GEMM_COLUMNS];
} npu_gemm;

/* sums[pe] += the dot product of the PE's two operands. The form is not NPU_FORM_QUAD. */
typedef struct {
    npu_form form;
    bool clear;
    uint32_t words, octets;
    const uint32_t *left, *right;
    uint32_t *sums;
} npu_dots;

/* Requantizes one accumulator of each PE into the word at `results`, from `byte` on. */
typedef struct {
    const npu_requant_descriptor *how;
    const uint32_t *sums;
    const uint32_t *biases, *scales; /* for each group */
    npu_pe_field group;
    uint32_t *results;
    uint32_t byte, octets;
} npu_requant_row;

/* Elements of 1 to 4 bytes: one in each of `count` words from `byte` on, and `stride` apart at
 * `bytes`. */
typedef struct {
    uint32_t *words;
    uint8_t *bytes;
    ptrdiff_t stride;
    uint32_t byte, size, count;
} npu_strip;

/* Byte i of `words` words of `count` PEs, at least a panel of them, is the run at threads[i]. */
typedef struct {
    uint32_t *rows;
    size_t pitch;
    uint8_t *const *threads;
    uint32_t words, count;
} npu_weave;

/* The same `words` words of an octet: in rows of the LRM, and in a run for each PE. */
typedef struct {
    uint32_t *rows;
    size_t pitch;
    uint8_t *runs[NPU_OCTET];
    uint32_t words;
} npu_block;

typedef struct {
    void (*strip_to_words)(const npu_strip *strip);
    void (*strip_to_bytes)(const npu_strip *strip);
    void (*weave_to_rows)(const npu_weave *weave);
    void (*weave_to_threads)(const npu_weave *weave);
    void (*block_to_rows)(const npu_block *block);
    void (*block_to_runs)(const npu_block *block);
    void (*pack)(uint32_t *packed, const npu_packing *packing, const npu_pack_source *source);
    void (*pack_stream)(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                        int32_t zero);
    /* The sum of `count` int8. NULL if this host has no NPU_FORM_QUAD. */
    int32_t (*sum_stream)(const uint8_t *stream, uint32_t count);
    void (*gemm)(const npu_gemm *gemm);
    void (*dots)(const npu_dots *dots);
    void (*requant)(const npu_requant_row *row);
} npu_kernels;

extern const npu_kernels npu_portable_kernels;

void npu_copy_strided(uint8_t *to, ptrdiff_t to_stride, const uint8_t *from, ptrdiff_t from_stride,
                      size_t size, uint32_t count);

#if NPU_HOST_X86
/* Each replaces the kernels that it has a faster version of. */
void npu_use_avx2_moves(npu_kernels *kernels);
void npu_use_avx2_arithmetic(npu_kernels *kernels);
void npu_use_avx512(npu_kernels *kernels);
#endif

static inline uint32_t npu_load_word(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The integer of an 8- or 16-bit type that starts at `bytes`. */
static inline int32_t npu_narrow_integer(const uint8_t *bytes, npu_dtype type)
{
    switch (type) {
    case NPU_U8: return bytes[0];
    case NPU_I8: return (int8_t)bytes[0];
    case NPU_U16: return bytes[0] | bytes[1] << 8;
    default: return (int16_t)(bytes[0] | bytes[1] << 8);
    }
}

#endif
