/* A set of points is a few boxes. Each box is spans of bytes, and each span some banks of some
 * rows. */
#include "isa/banks.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"

enum { LINE = NPU_OCM_BANK_BYTES, LINE_BITS = 4, MOST_BOXES = 2 * NPU_SPACE_DIMS };
/* A piece lies in at most two rows, and a bank has at most a line of each row: 2 x 64 x 64. */
enum { COUNT_BITS = 14 };
/* Rows are told apart in a table on the stack. If they are too many, a class of them at a time. */
enum { MOST_SLOTS = 2048 };

typedef struct {
    int64_t count, stride;
} box_dim;

/* Its dimensions are in order of stride, and those are positive. */
typedef struct {
    int64_t address;
    int rank;
    box_dim dims[2 * NPU_SPACE_DIMS];
} address_box;

typedef struct {
    int count;
    address_box items[MOST_BOXES];
} box_list;

typedef struct {
    int bank_bits;
    uint64_t counts[COUNT_BITS]; /* bit k of every bank's count of lines */
    uint32_t slot_mask;          /* 0 if no line can be asked for twice */
    uint32_t class_mask, class;  /* rows are counted if their hash's top bits are these */
    uint32_t room;               /* for rows in the table; 0 once one has been left out */
    uint32_t rows[MOST_SLOTS];   /* a hash table: twice the row, plus 1; or 0 */
    uint64_t taken[MOST_SLOTS];
} bank_tally;

static void add_dim(address_box *box, int64_t count, int64_t stride)
{
    if (count == 1 || stride == 0)
        return;
    box->address += npu_min(0, (count - 1) * stride);
    int d = box->rank++;
    for (; d > 0 && box->dims[d - 1].stride > llabs(stride); d--)
        box->dims[d] = box->dims[d - 1];
    box->dims[d] = (box_dim){count, llabs(stride)};
}

/* Of the dimensions from `d` on. */
static void add_boxes(box_list *boxes, npu_point_range points, uint32_t d, int64_t address)
{
    const npu_space *space = points.space;
    int64_t stride = d < space->rank ? space->dims[d].stride : 0, period = 1;
    for (uint32_t faster = d + 1; faster < space->rank; faster++)
        period *= space->dims[faster].count;
    address += points.first / period * stride;
    int64_t phase = points.first % period, head = phase ? npu_min(points.count, period - phase) : 0;
    if (head) {
        add_boxes(boxes, (npu_point_range){space, phase, head}, d + 1, address);
        address += stride;
    }
    int64_t whole = (points.count - head) / period, tail = (points.count - head) % period;
    if (whole) {
        address_box *box = &boxes->items[boxes->count++];
        box->address = address;
        box->rank = 0;
        add_dim(box, whole, stride);
        for (uint32_t faster = d + 1; faster < space->rank; faster++)
            add_dim(box, space->dims[faster].count, space->dims[faster].stride);
    }
    if (tail)
        add_boxes(boxes, (npu_point_range){space, 0, tail}, d + 1, address + whole * stride);
}

/* Returns those of the banks whose line of this row nobody has asked for yet. */
static inline uint64_t take(bank_tally *tally, int64_t row, uint64_t banks)
{
    uint32_t key = 2 * (uint32_t)row + 1, hash = key * 0x9e3779b1;
    if ((hash & tally->class_mask) != tally->class || !tally->room)
        return 0;
    uint32_t slot = hash >> 12 & tally->slot_mask;
    while (tally->rows[slot] && tally->rows[slot] != key)
        slot = (slot + 1) & tally->slot_mask;
    uint64_t before = tally->rows[slot] ? tally->taken[slot] : 0;
    tally->room -= !tally->rows[slot];
    tally->rows[slot] = key;
    tally->taken[slot] = before | banks;
    return banks & ~before;
}

static inline void count_row(bank_tally *tally, int64_t row, uint64_t banks)
{
    uint64_t carry = tally->slot_mask ? take(tally, row, banks) : banks;
    for (uint64_t *bits = tally->counts; carry; bits++) {
        *bits ^= carry;
        carry &= ~*bits;
    }
}

static void count_spans(bank_tally *tally, int64_t address, int64_t bytes, box_dim along)
{
    int bits = tally->bank_bits;
    int64_t last_bank = (1 << bits) - 1;
    uint64_t all = UINT64_MAX >> (63 - last_bank);
    for (int64_t i = 0; i < along.count; i++, address += along.stride) {
        int64_t first = address >> LINE_BITS, last = (address + bytes - 1) >> LINE_BITS;
        uint64_t banks = all << (first & last_bank) & all;
        for (int64_t row = first >> bits; row < last >> bits; row++, banks = all)
            count_row(tally, row, banks);
        count_row(tally, last >> bits, banks & all >> (last_bank - (last & last_bank)));
    }
}

/* Gaps shorter than a line skip no line, so such dimensions make one span. Returns its bytes. */
static int64_t take_span(address_box *box, int64_t bytes)
{
    int merged = 0;
    for (; merged < box->rank && box->dims[merged].stride < bytes + LINE; merged++)
        bytes += (box->dims[merged].count - 1) * box->dims[merged].stride;
    box->rank -= merged;
    memmove(box->dims, box->dims + merged, (size_t)box->rank * sizeof *box->dims);
    return bytes;
}

static void count_box(bank_tally *tally, const box_dim *dims, int rank, int64_t address,
                      int64_t bytes)
{
    if (rank <= 1)
        count_spans(tally, address, bytes, rank ? dims[0] : (box_dim){1, 0});
    for (int64_t i = 0; rank > 1 && i < dims[rank - 1].count; i++)
        count_box(tally, dims, rank - 1, address + i * dims[rank - 1].stride, bytes);
}

/* Whether no two of its spans share a line. */
static bool is_spread_out(const address_box *box, int64_t bytes)
{
    for (int d = 0; d < box->rank; d++) {
        if (box->dims[d].stride < bytes + LINE - 1)
            return false;
        bytes += (box->dims[d].count - 1) * box->dims[d].stride;
    }
    return true;
}

static int64_t busiest(const bank_tally *tally)
{
    int64_t most = 0;
    uint64_t leaders = UINT64_MAX;
    for (int k = COUNT_BITS; k-- > 0;) {
        uint64_t higher = leaders & tally->counts[k];
        most = 2 * most + (higher != 0);
        leaders = higher ? higher : leaders;
    }
    return most;
}

/* Returns the bytes of each of its spans. */
static int64_t multiply(address_box *product, const address_box *a, const address_box *b,
                        int64_t bytes)
{
    product->address = a->address + b->address;
    product->rank = a->rank;
    memcpy(product->dims, a->dims, (size_t)a->rank * sizeof *a->dims);
    for (int d = 0; d < b->rank; d++)
        add_dim(product, b->dims[d].count, b->dims[d].stride);
    return take_span(product, bytes);
}

static int64_t distinct_points(const box_list *boxes)
{
    int64_t total = 0;
    for (const address_box *box = boxes->items; box < boxes->items + boxes->count; box++) {
        int64_t points = 1;
        for (int d = 0; d < box->rank; d++)
            points *= box->dims[d].count;
        total += points;
    }
    return total;
}

/* The least box that holds the points. False if two of its own boxes may have an address in common.
 */
static bool find_hull(address_box *hull, npu_point_range points, const box_list *boxes)
{
    *hull = boxes->items[0];
    if (boxes->count == 1)
        return true;
    const npu_pattern_dim *dims = points.space->dims;
    int64_t period = 1;
    hull->rank = 0;
    for (uint32_t d = points.space->rank; d-- > 0; period *= dims[d].count) {
        if (!dims[d].stride)
            return false;
        add_dim(hull,
                d ? dims[d].count : npu_ceil_div(points.first % period + points.count, period),
                dims[d].stride);
    }
    return true;
}

/* The bytes of each span, if all lie alike in their lines and no two share one; or else 0. */
static int64_t regular_span(npu_point_range a, const box_list *of_a, npu_point_range b,
                            const box_list *of_b, int64_t bytes)
{
    address_box hull_a, hull_b, hull;
    if (!find_hull(&hull_a, a, of_a) || !find_hull(&hull_b, b, of_b))
        return 0;
    int64_t span = multiply(&hull, &hull_a, &hull_b, bytes);
    for (int d = 0; d < hull.rank; d++)
        if (hull.dims[d].stride % LINE)
            return 0;
    return is_spread_out(&hull, span) ? span : 0;
}

typedef uint16_t bank_counts __attribute__((vector_size(16), aligned(2), may_alias));
enum { MOST_BANKS = 64, VECTOR_BANKS = sizeof(bank_counts) / sizeof(uint16_t) };

/* Adds `lines` to `sums` once for each index of the dimension, moved by as many banks as that is.
 */
static void add_moved(uint16_t *sums, const uint16_t *lines, box_dim dim, int64_t banks)
{
    uint16_t ring[2 * MOST_BANKS + VECTOR_BANKS] = {0};
    memcpy(ring, lines, (size_t)banks * sizeof *ring);
    memcpy(ring + banks, lines, (size_t)banks * sizeof *ring);
    int64_t move = dim.stride >> LINE_BITS,
            period = banks >> __builtin_ctzll((uint64_t)(move | banks));
    int64_t rounds = dim.count >> npu_log2((uint64_t)period), extra = dim.count & (period - 1);
    for (int64_t i = 0; i < npu_min(period, dim.count); i++) {
        const uint16_t *from = ring + (-i * move & (banks - 1));
        for (int64_t bank = 0; bank < banks; bank += VECTOR_BANKS)
            *(bank_counts *)(sums + bank) +=
                *(const bank_counts *)(from + bank) * (uint16_t)(rounds + (i < extra));
    }
}

/* For regular spans, the banks' counts follow dimension by dimension. */
static void add_regular_box(uint16_t *totals, const address_box *box, int64_t span, int64_t banks)
{
    uint16_t lines[2 * NPU_SPACE_DIMS + 1][MOST_BANKS];
    int64_t first = box->address >> LINE_BITS,
            count = ((box->address + span - 1) >> LINE_BITS) - first + 1;
    memset(lines, 0, (size_t)(box->rank + 1) * sizeof *lines);
    for (int64_t i = 0; i < npu_min(count, banks); i++)
        lines[0][(first + i) & (banks - 1)] =
            (uint16_t)((count - 1 - i + banks) >> npu_log2((uint64_t)banks));
    for (int d = 0; d < box->rank; d++)
        add_moved(lines[d + 1], lines[d], box->dims[d], banks);
    for (int bank = 0; bank < MOST_BANKS; bank++)
        totals[bank] += lines[box->rank][bank];
}

/* 0 if a box has only a part of the span. */
static int64_t count_regular(const box_list *of_a, const box_list *of_b, int64_t bytes,
                             int64_t span, int64_t banks)
{
    uint16_t totals[MOST_BANKS] = {0};
    for (int i = 0; i < of_a->count * of_b->count; i++) {
        address_box box;
        if (multiply(&box, &of_a->items[i / of_b->count], &of_b->items[i % of_b->count], bytes) !=
            span)
            return 0;
        add_regular_box(totals, &box, span, banks);
    }
    int64_t most = 0;
    for (int64_t bank = 0; bank < banks; bank++)
        most = npu_max(most, totals[bank]);
    return most;
}

static void empty_table(bank_tally *tally, int64_t points)
{
    int64_t slots = npu_min(MOST_SLOTS, (int64_t)1 << npu_log2((uint64_t)(6 * points)));
    tally->slot_mask = (uint32_t)slots - 1;
    tally->room = (uint32_t)(slots - slots / 4);
    memset(tally->rows, 0, (size_t)slots * sizeof *tally->rows);
}

/* Adds the rows of the tally's class. False if they did not fit in its table. */
static bool count_class(bank_tally *tally, const box_list *of_a, const box_list *of_b,
                        int64_t bytes)
{
    tally->slot_mask = 0;
    tally->room = 1;
    for (int i = 0; i < of_a->count; i++) {
        for (int k = 0; k < of_b->count; k++) {
            address_box box;
            int64_t span = multiply(&box, &of_a->items[i], &of_b->items[k], bytes);
            if (!tally->slot_mask && (of_a->count * of_b->count > 1 || !is_spread_out(&box, span)))
                empty_table(tally, distinct_points(of_a) * distinct_points(of_b));
            count_box(tally, box.dims, box.rank, box.address, span);
        }
    }
    return tally->room;
}

/* No two rows have the same hash, so with enough classes each fits. */
static int64_t count_any(const box_list *of_a, const box_list *of_b, int64_t bytes, int64_t banks)
{
    bank_tally tally;
    tally.bank_bits = npu_log2((uint64_t)banks);
    for (uint64_t step = UINT64_C(1) << 32;; step /= 4) {
        memset(tally.counts, 0, sizeof tally.counts);
        tally.class_mask = (uint32_t)-step;
        uint64_t class = 0;
        do
            tally.class = (uint32_t) class;
        while (count_class(&tally, of_a, of_b, bytes) && (class += step) <= UINT32_MAX);
        if (class > UINT32_MAX)
            return npu_max(1, busiest(&tally));
    }
}

int64_t npu_beat_cycles(npu_point_range a, npu_point_range b, int64_t address, int64_t bytes,
                        int64_t banks)
{
    box_list of_a, of_b;
    of_a.count = of_b.count = 0;
    add_boxes(&of_a, a, 0, address);
    add_boxes(&of_b, b, 0, 0);
    int64_t span = of_a.count && of_b.count ? regular_span(a, &of_a, b, &of_b, bytes) : 0;
    int64_t cycles = span ? count_regular(&of_a, &of_b, bytes, span, banks) : 0;
    return cycles ? cycles : count_any(&of_a, &of_b, bytes, banks);
}
