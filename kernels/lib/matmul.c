/* A matrix product on the MACs. Each PE keeps a run of one column of B, and each group of PEs is
 * broadcast its own rows of A. The next block is loaded while one is multiplied. */
#include <gpnpu_device.h>

enum { SUM_BYTES = 4, MOST_ROWS = 32, LEAST_ROWS = 4 };

typedef struct {
    const char *a, *b;
    char *c;
    uint32_t m, n, k, bytes;
    gpnpu_type type;
    /* A block is `groups` times `rows` rows, 2^lane_bits columns, and `depth` terms. */
    uint32_t lane_bits, groups, rows, depth;
    /* Offsets of the two halves that blocks take in turn. */
    uint32_t ocm_a[2], ocm_b[2], ocm_c[2], lrm_b[2];
    uint32_t ocm_panel; /* where all of the block's columns of B stay, or 0 if they do not fit */
} product;

typedef struct {
    uint32_t row, column, term;
} corner;

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t ceil_div(uint32_t a, uint32_t b)
{
    return (a + b - 1) / b;
}

/* The bus carries a row of A for each group in each step, and a copy of B to each: so the groups
 * are as wide as the columns allow. */
static void plan(product *p)
{
    uint32_t pes = gpnpu_array_size() * gpnpu_array_size(), ocm = gpnpu_ocm_bytes();
    while (1U << p->lane_bits < least(p->n, pes))
        p->lane_bits++;
    uint32_t lanes = 1U << p->lane_bits;
    p->groups = least(pes >> p->lane_bits, ceil_div(p->m, LEAST_ROWS));
    if (p->k <= ocm / 2 / lanes / p->bytes)
        p->ocm_panel = ocm /= 2;
    p->rows = least(least(MOST_ROWS, ceil_div(p->m, p->groups)), ocm / 4 / SUM_BYTES / pes);
    uint32_t height = p->groups * p->rows, sums = height * lanes * SUM_BYTES;
    uint32_t in_lrm = gpnpu_lrm_bytes() - p->rows * SUM_BYTES;
    uint32_t in_ocm = (ocm / 2 - sums) / (height + lanes);
    bool is_whole = p->k <= (least(in_lrm, in_ocm) & ~3U) / p->bytes;
    uint32_t run = least(is_whole ? in_lrm : in_lrm / 2, in_ocm) & ~3U;
    p->depth = ceil_div(p->k, ceil_div(p->k, run / p->bytes));
    for (uint32_t half = 0; half < 2; half++) {
        p->ocm_c[half] = half * (ocm / 2);
        p->ocm_a[half] = p->ocm_c[half] + sums;
        p->ocm_b[half] = p->ocm_a[half] + height * run;
        p->lrm_b[half] = p->rows * SUM_BYTES + (is_whole ? 0 : half * run);
    }
}

/* Past the last, `column` is at least n. */
static corner following(const product *p, corner at)
{
    if (at.term + p->depth < p->k)
        return (corner){at.row, at.column, at.term + p->depth};
    if (at.row + p->groups * p->rows < p->m)
        return (corner){at.row + p->groups * p->rows, at.column};
    return (corner){0, at.column + (1U << p->lane_bits)};
}

/* How much of the matrices a block covers. */
static corner extent(const product *p, corner at)
{
    return (corner){least(p->groups * p->rows, p->m - at.row),
                    least(1U << p->lane_bits, p->n - at.column), least(p->depth, p->k - at.term)};
}

/* Rows that are `pitch` bytes apart in external memory, and dense in the OCM. */
static const gpnpu_descriptor *rows(gpnpu_descriptor *out, uint32_t count, uint32_t bytes,
                                    uint32_t pitch)
{
    gpnpu_dma_shape shape = {bytes == pitch ? count * bytes : bytes};
    if (bytes != pitch)
        shape.dims[0] = (gpnpu_dma_dim){count, pitch, bytes};
    return gpnpu_describe_dma(out, &shape);
}

/* Columns that fit the LRM whole stay there for all the rows. */
static bool needs_columns(const product *p, corner at)
{
    return !at.row || p->depth < p->k;
}

static uint32_t ocm_columns(const product *p, corner at, uint32_t half)
{
    return p->ocm_panel ? p->ocm_panel + (at.term << p->lane_bits) * p->bytes : p->ocm_b[half];
}

static void load(const product *p, gpnpu_descriptor *scratch, corner at, uint32_t half)
{
    corner size = extent(p, at);
    if (needs_columns(p, at) && !(at.row && p->ocm_panel))
        gpnpu_dma_load(rows(scratch, size.term, size.column * p->bytes, p->n * p->bytes),
                       ocm_columns(p, at, half), p->b + (at.term * p->n + at.column) * p->bytes);
    gpnpu_dma_load(rows(scratch, size.row, size.term * p->bytes, p->k * p->bytes), p->ocm_a[half],
                   p->a + (at.row * p->k + at.term) * p->bytes);
}

typedef struct {
    corner size; /* that they were made for */
    gpnpu_descriptor fill, mac, first_mac, requant, drain;
} descriptors;

/* Rows past the last are computed from whatever the OCM holds, and never stored. */
static void describe(descriptors *d, const product *p, corner size)
{
    if (d->size.row == size.row && d->size.column == size.column && d->size.term == size.term)
        return;
    d->size = size;
    int32_t bytes = (int32_t)p->bytes, columns = (int32_t)size.column;
    gpnpu_pattern each = {.element_bytes = p->bytes,
                          .lane_bits = p->lane_bits,
                          .lanes = {{size.column, bytes}},
                          .groups = {{ceil_div(size.row, p->rows), 0}},
                          .inner = {{size.term, columns * bytes}}};
    gpnpu_describe_flow(&d->fill, &each);

    each.lanes[0].stride = 0;
    each.groups[0].stride = (int32_t)(p->rows * size.term) * bytes;
    each.inner[0] = (gpnpu_dim){p->rows * size.term, bytes};
    gpnpu_mac_shape mac = {p->type, p->type, .columns = p->rows, .depth = size.term,
                           .stream = &each};
    gpnpu_describe_mac(&d->mac, &mac);
    mac.clear = true;
    gpnpu_describe_mac(&d->first_mac, &mac);

    bool is_real = p->type == GPNPU_F32 || p->type == GPNPU_F16 || p->type == GPNPU_BF16;
    each.element_bytes = SUM_BYTES;
    each.groups[0].stride = 0;
    each.inner[0] = (gpnpu_dim){p->rows, 0};
    gpnpu_describe_requant(&d->requant,
                           &(gpnpu_requant_shape){is_real ? GPNPU_F32 : GPNPU_I32, is_real,
                                                  .columns = p->rows, .bias = &each});

    each.lanes[0].stride = SUM_BYTES;
    each.groups[0].stride = (int32_t)p->rows * columns * SUM_BYTES;
    each.inner[0].stride = columns * SUM_BYTES;
    gpnpu_describe_flow(&d->drain, &each);
}

static void store(const product *p, const descriptors *d, gpnpu_descriptor *scratch, corner at,
                  uint32_t half)
{
    gpnpu_requant(&d->requant, 0, 0, 0);
    rows(scratch, d->size.row, d->size.column * SUM_BYTES, p->n * SUM_BYTES);
    gpnpu_wait_array();
    gpnpu_wait_store(1);
    gpnpu_drain(&d->drain, p->ocm_c[half], 0);
    gpnpu_wait_flow(0);
    gpnpu_dma_store(scratch, p->ocm_c[half], p->c + (at.row * p->n + at.column) * SUM_BYTES);
}

void gpnpu_matmul(void *c, const void *a, const void *b, int m, int n, int k, gpnpu_type type)
{
    if (m <= 0 || n <= 0)
        return;
    if (k <= 0) {
        __builtin_memset(c, 0, (uint32_t)m * (uint32_t)n * SUM_BYTES);
        return;
    }
    uint32_t bytes = type == GPNPU_F32 ? 4 : type == GPNPU_I8 || type == GPNPU_U8 ? 1 : 2;
    product p = {a, b, c, (uint32_t)m, (uint32_t)n, (uint32_t)k, bytes, type};
    descriptors d;
    gpnpu_descriptor scratch;
    d.size = (corner){0};
    plan(&p);
    corner at = {0};
    load(&p, &scratch, at, 0);
    for (uint32_t half = 0, lrm_half = 0, stores = 0; at.column < p.n; half ^= 1) {
        corner next = following(&p, at);
        describe(&d, &p, extent(&p, at));
        gpnpu_wait_load(0);
        if (needs_columns(&p, at)) {
            gpnpu_fill(&d.fill, ocm_columns(&p, at, half), p.lrm_b[lrm_half ^= 1]);
            gpnpu_wait_flow(0);
        }
        gpnpu_mac(at.term ? &d.mac : &d.first_mac, p.ocm_a[half], p.lrm_b[lrm_half], 0);
        if (next.column < p.n)
            load(&p, &scratch, next, !half);
        if (!next.term)
            store(&p, &d, &scratch, at, stores++ % 2);
        at = next;
    }
    gpnpu_wait_store(0);
}
