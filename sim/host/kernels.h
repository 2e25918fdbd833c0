/* The inner loops of the datapath, for each kind of host. All give the same bits. They work on
 * octets: eight consecutive PEs, starting at a multiple of eight. */
#ifndef NPU_SIM_HOST_KERNELS_H
#define NPU_SIM_HOST_KERNELS_H

#include "base/dtype.h"
#include "base/simd.h"
#include "sim/host/walk.h"

enum {
    NPU_OCTET = 8,
    NPU_PANEL = 2 * NPU_OCTET,
    NPU_GEMM_COLUMNS = 8,
    NPU_DOT_COLUMNS = 4,
    NPU_VECTOR_COLUMNS = 64,
    NPU_PACKED_OCTETS = 6, /* a product is fastest for a multiple of these */
    NPU_OVERHANG =
        64, /* bytes that a kernel may read around its part of the OCM, or write after a copy */
    NPU_CANONICAL_NAN = 0x7fc00000,
    NPU_CODES = 256, /* of a low-bit type, at most */
};

/* A MAC's operands are packed into words of one of these forms, less their zero points. */
typedef enum {
    NPU_FORM_QUAD, /* four uint8 in the LRM and four int8 in the stream, zero points left in */
    NPU_FORM_PAIR, /* two int16, from 8-bit operands */
    NPU_FORM_INT,  /* an int32, from 16-bit operands */
    NPU_FORM_FLOAT,
} npu_form;

static inline uint32_t npu_form_elements(npu_form form)
{
    return form == NPU_FORM_QUAD ? 4 : form == NPU_FORM_PAIR ? 2 : 1;
}

/* What a MAC reads in the OCM. */
enum { NPU_MAC_STREAM, NPU_MAC_ZEROS, NPU_MAC_SCALES, NPU_MAC_PARTS };

/* Calls body(work, work->form) with a constant form, which is not NPU_FORM_QUAD. */
#define NPU_FOR_FORM(body, work)                                                                   \
    ((work)->form == NPU_FORM_PAIR  ? body(work, NPU_FORM_PAIR)                                    \
     : (work)->form == NPU_FORM_INT ? body(work, NPU_FORM_INT)                                     \
                                    : body(work, NPU_FORM_FLOAT))
/* The same for a product on a host that has that form too. */
#define NPU_FOR_ANY_FORM(body, work)                                                               \
    ((work)->form == NPU_FORM_QUAD ? body(work, NPU_FORM_QUAD) : NPU_FOR_FORM(body, work))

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

/* What was taken out of one packed word of an octet, to be multiplied apart. */
typedef struct {
    uint32_t lanes[NPU_OCTET];
    uint32_t octet, word;
} npu_excess;

/* sums[octet][offsets[c] + lane] += the dot product of the lane with stream c. Columns from
 * `columns` on repeat the last. */
typedef struct {
    npu_form form;
    bool clear;
    uint32_t words, octets, columns;
    const uint32_t *packed;
    uint32_t *const *sums;
    const uint8_t *streams[NPU_GEMM_COLUMNS];
    size_t offsets[NPU_GEMM_COLUMNS];
    uint32_t depth, lane_zero; /* in NPU_FORM_QUAD, the zero point that is still in the lanes */
    const npu_excess *excess;  /* in that form, from trim_quads */
    size_t excess_count;
} npu_gemm;

/* sums[c * column_pitch + pe] += the dot product of the PE's operand in LRM with its packed stream
 * of column c. The source's octets come in periods, and all periods have the same streams. The form
 * is not NPU_FORM_QUAD. */
typedef struct {
    npu_form form;
    bool clear;
    npu_packing packing;
    npu_pack_source source;  /* has no `zeros` */
    uint32_t period, active; /* in octets; only the first `active` of each period are worked on */
    uint32_t columns;        /* at most NPU_DOT_COLUMNS */
    const uint32_t *streams;
    size_t stream_pitch, column_pitch; /* words from one column to the next */
    uint32_t *sums;
} npu_dots;

/* A whole MAC, for one operand and some columns. Runs from `columns` on repeat the first. */
typedef struct {
    const npu_mac_descriptor *mac;
    /* A word for each element: a float, or an integer less its zero point. Unless it is new, this
     * and the room are as the call before left them. */
    uint32_t *operand;
    bool is_new;
    uint32_t *room; /* for two tables of NPU_CODES floats, and a copy of the tables' runs */
    uint32_t columns;
    const uint8_t *runs[NPU_MAC_PARTS][NPU_VECTOR_COLUMNS];
    uint32_t sums[NPU_VECTOR_COLUMNS];
} npu_vectors;

/* sums[i] += parts[i] * scale, for whole octets. */
typedef struct {
    uint32_t *sums;
    const uint32_t *parts;
    size_t count;
    bool is_float; /* the parts are */
    float scale;
} npu_scaling;

/* Requantizes `count` accumulators of the PEs below `end_pe` into their words at `results`, from
 * `byte` on. */
typedef struct {
    const npu_requant_descriptor *how;
    const uint32_t *sums[4];
    const uint32_t *biases[4], *scales[4]; /* for each group */
    npu_pe_field group;
    uint32_t *results;
    uint32_t byte, count, end_pe;
} npu_requant_row;

/* Bytes of an item that are a run in the OCM, and in the LRM either lie within a word or are two or
 * more whole words. */
typedef struct {
    npu_place place;
    uint32_t row;  /* words from the item's first row to the part's */
    uint32_t mask; /* its bits of that word */
    uint32_t byte, size;
} npu_item_part;

/* The places of an axis's points: a row of values for each field. A PE has point
 * npu_field_of(field, pe), and is active if that is below `count` on both axes. */
typedef struct {
    const uint32_t *values;
    npu_pe_field field;
    uint32_t count;
} npu_points;

/* One item of each active PE of [first_pe, end_pe). Drains write octet by octet, then part by part,
 * then PE by PE, which shows where they overlap. */
typedef struct {
    uint8_t *ocm;
    uint32_t *rows;            /* the first word of the item of `first_pe` */
    const uint32_t *word_rows; /* for each word of a part, how far it is from the first */
    uint32_t first_pe, end_pe;
    const npu_item_part *parts, *parts_end;
    bool has_long_parts; /* perhaps, of more than a word */
    uint32_t part_bytes; /* 1 or 4 if every part has as many, from the start of a word on; else 0 */
    npu_points lanes, groups;
    size_t field_pitch;
    uint32_t guard_count;
    const uint32_t *limits;
    uint32_t pad;
    const uint32_t *shifts; /* NULL, or for each PE what its index adds to its offsets */
    const uint32_t *found;  /* with those, all ones if its item exists, else zero */
} npu_items;

/* Elements of 1, 2 or 4 bytes, one in each of `count` words from `byte` on. In the OCM they form
 * lines of `length`, the first of which lacks `skipped`. Only a fill has `same`. */
typedef struct {
    uint8_t *ocm;
    uint32_t *words;
    const uint32_t *starts; /* plus `origin`, the offset of each line */
    uint32_t origin, length, skipped, count, byte, size;
    bool same; /* a line repeats one element */
} npu_strip;

typedef struct {
    bool has_quads; /* NPU_FORM_QUAD */
    /* If given, packed quads must go through this before they meet an 8-bit stream. Returns how
     * many of their words had an excess. */
    size_t (*trim_quads)(uint32_t *packed, uint32_t octets, uint32_t words, npu_excess *excess);
    void (*fill)(const npu_items *items);
    void (*drain)(const npu_items *items);
    void (*fill_strip)(const npu_strip *strip);
    void (*drain_strip)(const npu_strip *strip);
    void (*pack)(uint32_t *packed, const npu_packing *packing, const npu_pack_source *source);
    void (*pack_stream)(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                        int32_t zero);
    /* The same for a stream that is narrower than the form's own. A quad loses its zero point. */
    void (*widen)(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                  int32_t zero);
    void (*gemm)(const npu_gemm *gemm);
    void (*dots)(const npu_dots *dots);
    void (*vectors)(npu_vectors *work);
    void (*scale)(const npu_scaling *work);
    void (*requant)(const npu_requant_row *row);
} npu_kernels;

extern const npu_kernels npu_portable_kernels;

void npu_copy_strided(uint8_t *to, ptrdiff_t to_stride, const uint8_t *from, ptrdiff_t from_stride,
                      size_t size, uint32_t count);

/* Takes the next line from a strip. Returns its length, which is 0 after the last. */
static inline uint32_t npu_strip_take(npu_strip *strip, uint32_t **words, uint8_t **bytes)
{
    uint32_t count = (uint32_t)npu_min(strip->count, strip->length - strip->skipped);
    if (!count)
        return 0;
    *words = strip->words;
    *bytes = strip->ocm +
             (strip->origin + *strip->starts++ + (strip->same ? 0 : strip->skipped * strip->size));
    strip->words += count;
    strip->count -= count;
    strip->skipped = 0;
    return count;
}

/* The place of a PE's item, before any index. False if the PE is inactive. */
static inline bool npu_item_place(npu_place *place, const npu_items *items, uint32_t pe)
{
    size_t lane = npu_field_of(items->lanes.field, pe);
    size_t group = npu_field_of(items->groups.field, pe);
    if (lane >= items->lanes.count || group >= items->groups.count)
        return false;
    place->offset = items->lanes.values[lane] + items->groups.values[group];
    for (size_t g = 0, at = items->field_pitch; g < items->guard_count;
         g++, at += items->field_pitch)
        place->coordinates[g] = items->lanes.values[at + lane] + items->groups.values[at + group];
    return true;
}

static inline bool npu_part_exists(const npu_items *items, const npu_place *item,
                                   const npu_item_part *part)
{
    for (uint32_t g = 0; g < items->guard_count; g++)
        if (item->coordinates[g] + part->place.coordinates[g] >= items->limits[g])
            return false;
    return true;
}

static inline uint32_t npu_load_word(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Element `k` of a packed run, of an integer type and of a float type. */
int32_t npu_stream_integer(const uint8_t *run, npu_dtype type, uint32_t k);
float npu_stream_float(const uint8_t *run, npu_dtype type, uint32_t k);

/* A block's zero point. `zeros` is the column's run of the table, if there is one. */
static inline int32_t npu_block_zero(const npu_mac_descriptor *mac, const uint8_t *zeros,
                                     uint32_t block)
{
    return mac->zero_table ? npu_stream_integer(zeros + (size_t)block * mac->zeros.element_bytes,
                                                mac->stream_type, 0)
                           : mac->stream_zero;
}

/* The portable kernels. */
void npu_widen_plainly(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                       int32_t zero);
void npu_vectors_plainly(npu_vectors *work);
void npu_scale_plainly(const npu_scaling *work);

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
