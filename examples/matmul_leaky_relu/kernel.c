/* C = LeakyReLU(A B + bias), with fp16 A and B, and fp32 sums, bias and C.
 *
 * A PE keeps a few columns of B in its LRM, and each group of PEs is broadcast its own rows of A.
 * While one tile of rows is computed, the next is loaded and the one before is stored. */
#include <gpnpu_device.h>

#include "plan.h"

typedef struct {
    gpnpu_descriptor scratch, mac, requant, drain;
} descriptors;
_Static_assert(sizeof(descriptors) <= BLOCK_WORKSPACE, "the workspace holds them");

/* One block's sizes, and its offsets in the LRM and the OCM. */
typedef struct {
    uint32_t columns, tile_rows, a_pitch;
    uint32_t lrm_b, lrm_bias, lrm_c;
    uint32_t ocm_b, ocm_bias, ocm_a[2], ocm_c[2];
} layout;

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static layout lay_out(const plan *p, uint32_t columns)
{
    layout at = {.columns = columns, .tile_rows = p->groups * GROUP_ROWS, .a_pitch = A_PITCH(p->k)};
    at.lrm_bias = at.lrm_c + p->repeat * GROUP_ROWS * 4;
    at.lrm_b = at.lrm_bias + p->repeat * 4;
    at.ocm_c[1] = at.ocm_c[0] + at.tile_rows * columns * 4;
    at.ocm_bias = at.ocm_c[1] + at.tile_rows * columns * 4;
    at.ocm_a[0] = at.ocm_bias + columns * 4;
    at.ocm_a[1] = at.ocm_a[0] + at.tile_rows * at.a_pitch;
    at.ocm_b = at.ocm_a[1] + at.tile_rows * at.a_pitch;
    return at;
}

/* Rows that are `pitch` bytes apart in external memory, and dense in the OCM. */
static const gpnpu_descriptor *rows(descriptors *d, uint32_t count, uint32_t bytes, uint32_t pitch)
{
    return gpnpu_describe_dma(&d->scratch,
                              &(gpnpu_dma_shape){bytes, .dims = {{count, pitch, bytes}}});
}

static void load_a(descriptors *d, const plan *p, const layout *at, uint32_t ocm, const _Float16 *a,
                   uint32_t count)
{
    gpnpu_dma_shape shape = {p->k * 2,
                             .dims = {{least(at->tile_rows, count), p->k * 2, at->a_pitch}}};
    gpnpu_dma_load(gpnpu_describe_dma(&d->scratch, &shape), ocm, a);
}

/* Lanes are columns of C, and groups are rows of it. */
static gpnpu_pattern pattern(const plan *p, const layout *at, uint32_t element_bytes,
                             uint32_t lrm_pitch, int32_t column_stride, int32_t group_stride)
{
    return (gpnpu_pattern){.element_bytes = element_bytes,
                           .lane_bits = p->lane_bits,
                           .repeat = p->repeat,
                           .lrm_pitch = lrm_pitch,
                           .lanes = {{at->columns, column_stride}},
                           .groups = {{p->groups, group_stride}}};
}

static void describe_tile(descriptors *d, const plan *p, const layout *at)
{
    gpnpu_pattern stream = pattern(p, at, 2, p->k * 2, 0, GROUP_ROWS * at->a_pitch);
    stream.inner[0] = (gpnpu_dim){GROUP_ROWS, at->a_pitch};
    stream.inner[1] = (gpnpu_dim){p->k, 2};
    gpnpu_describe_mac(&d->mac,
                       &(gpnpu_mac_shape){GPNPU_F16, GPNPU_F16, .clear = true,
                                          .columns = GROUP_ROWS, .depth = p->k, .stream = &stream});

    gpnpu_pattern sums = pattern(p, at, 4, GROUP_ROWS * 4, 0, 0);
    sums.inner[0] = (gpnpu_dim){GROUP_ROWS, 0};
    gpnpu_describe_requant(&d->requant,
                           &(gpnpu_requant_shape){GPNPU_F32, .float_accumulators = true,
                                                  .columns = GROUP_ROWS, .bias = &sums});

    gpnpu_pattern results = pattern(p, at, 4, GROUP_ROWS * 4, 4, GROUP_ROWS * at->columns * 4);
    results.inner[0] = (gpnpu_dim){GROUP_ROWS, at->columns * 4};
    gpnpu_describe_flow(&d->drain, &results);
}

/* Every group gets the same columns: a stride of 0 is a multicast. */
static void fill_columns(descriptors *d, const plan *p, const layout *at)
{
    gpnpu_pattern bias = pattern(p, at, 4, 4, 4, 0), b = pattern(p, at, 2, p->k * 2, 2, 0);
    b.inner[0] = (gpnpu_dim){p->k, at->columns * 2};
    gpnpu_describe_flow(&d->scratch, &b);
    gpnpu_wait_load(1);
    gpnpu_fill(&d->scratch, at->ocm_b, at->lrm_b);
    gpnpu_fill(gpnpu_describe_flow(&d->scratch, &bias), at->ocm_bias, at->lrm_bias);
    gpnpu_wait_flow(0);
}

#define LOAD(n) gpnpu_lanes("flw fa" #n ", %1($%0)", GPNPU_X(sums), GPNPU_IMM(4 * (row + n)))
#define ADD_BIAS(n) gpnpu_lanes("fadd.s fa" #n ", fa" #n ", ft0")
#define SCALE(n) gpnpu_lanes("fmul.s fs" #n ", fa" #n ", $%0", GPNPU_F(slope))
#define TAKE_LARGER(n) gpnpu_lanes("fmax.s fa" #n ", fa" #n ", fs" #n)
#define STORE(n) gpnpu_lanes("fsw fa" #n ", %1($%0)", GPNPU_X(sums), GPNPU_IMM(4 * (row + n)))
#define FOUR_ROWS(step)                                                                            \
    step(0);                                                                                       \
    step(1);                                                                                       \
    step(2);                                                                                       \
    step(3)

/* For a slope from 0 to 1, LeakyReLU is max(x, slope x). A float result takes 3 cycles, so four
 * rows take turns. */
static void activate(const plan *p, const layout *at)
{
    float slope = p->slope;
    for (uint32_t j = 0; j < p->repeat; j++) {
        uint32_t sums = at->lrm_c + j * GROUP_ROWS * 4;
        gpnpu_lane_access(flw, ft0, at->lrm_bias + j * 4);
#pragma unroll
        for (int row = 0; row < GROUP_ROWS; row += 4) {
            FOUR_ROWS(LOAD);
            FOUR_ROWS(ADD_BIAS);
            FOUR_ROWS(SCALE);
            FOUR_ROWS(TAKE_LARGER);
            FOUR_ROWS(STORE);
        }
    }
}

GPNPU_KERNEL(matmul_leaky_relu, const _Float16 *a, const _Float16 *b, const float *bias, float *c,
             char *workspace, const plan *tiling)
{
    const plan *p = tiling;
    uint32_t block = gpnpu_block_index();
    descriptors *d = (descriptors *)(workspace + block * BLOCK_WORKSPACE);
    uint32_t column = block % p->panels * p->panel_columns, row = block / p->panels * p->block_rows;
    uint32_t end = least(row + p->block_rows, p->m);
    layout at = lay_out(p, least(p->panel_columns, p->n - column));

    gpnpu_region("load");
    gpnpu_wait_store(0); /* of this core's previous block */
    gpnpu_dma_load(rows(d, p->k, at.columns * 2, p->n * 2), at.ocm_b, b + column);
    gpnpu_dma_load(rows(d, 1, at.columns * 4, 0), at.ocm_bias, bias + column);
    load_a(d, p, &at, at.ocm_a[0], a + row * p->k, end - row);
    describe_tile(d, p, &at);
    fill_columns(d, p, &at);

    gpnpu_region("tiles");
    for (uint32_t side = 0, next; row < end; row = next, side ^= 1) {
        next = least(row + at.tile_rows, end);
        gpnpu_wait_load(0);
        gpnpu_mac(&d->mac, at.ocm_a[side], at.lrm_b, 0);
        if (next < end)
            load_a(d, p, &at, at.ocm_a[!side], a + next * p->k, end - next);
        const gpnpu_descriptor *store = rows(d, next - row, at.columns * 4, p->n * 4);
        gpnpu_requant(&d->requant, 0, at.lrm_c, 0);
        activate(p, &at);
        gpnpu_wait_array();
        gpnpu_wait_store(1);
        gpnpu_drain(&d->drain, at.ocm_c[side], at.lrm_c);
        gpnpu_wait_flow(0);
        gpnpu_dma_store(store, at.ocm_c[side], c + row * p->n + column);
    }
}
