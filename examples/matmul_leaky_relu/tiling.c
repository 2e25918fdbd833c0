/* The host's tiling function for kernel.c. It takes the attribute `slope`. */
#include <gpnpu_tiling.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan.h"

enum { ACCUMULATORS = 64 };

static int refuse(gpnpu_tiling_result *result, const char *message)
{
    snprintf(result->message, sizeof result->message, "%s", message);
    return 1;
}

static uint64_t ceil_div(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

static int has_shape(const gpnpu_tensor *tensor, size_t rank, int64_t first, int64_t last)
{
    return tensor->rank == rank && first > 0 && last > 0 && tensor->dims[0] == first &&
           tensor->dims[rank - 1] == last;
}

static int read_sizes(plan *p, const gpnpu_tiling_request *request)
{
    const gpnpu_tiling_tensor *in = request->inputs;
    if (request->input_count != 3 || request->output_count != 1 || in[0].tensor.rank != 2 ||
        in[1].tensor.rank != 2)
        return 0;
    p->m = (uint32_t)in[0].tensor.dims[0];
    p->k = (uint32_t)in[0].tensor.dims[1];
    p->n = (uint32_t)in[1].tensor.dims[1];
    return has_shape(&in[1].tensor, 2, p->k, p->n) && has_shape(&in[2].tensor, 1, p->n, p->n) &&
           has_shape(&request->outputs[0].tensor, 2, p->m, p->n);
}

/* This follows lay_out in kernel.c. */
static int fits(const plan *p, const gpnpu_tiling_hardware *hw)
{
    uint64_t columns = p->panel_columns < p->n ? p->panel_columns : p->n;
    uint64_t tile_rows = (uint64_t)p->groups * GROUP_ROWS, row_bytes = p->k * 2ULL;
    return p->repeat * (GROUP_ROWS * 4 + 4 + row_bytes) <= hw->lrm_bytes &&
           2 * tile_rows * (columns * 4 + A_PITCH(p->k)) + columns * (4 + row_bytes) <=
               hw->ocm_bytes;
}

/* Takes the split with the fewest MAC steps, and then the fewest panels. More groups than the OCM
 * has banks would starve. */
static int split_array(plan *best, const gpnpu_tiling_hardware *hw)
{
    uint64_t fewest = UINT64_MAX;
    plan p = *best;
    for (p.groups = 1; p.groups <= hw->array_size; p.groups *= 2) {
        p.lane_bits = (uint32_t)__builtin_ctz(hw->array_size * hw->array_size / p.groups);
        for (p.repeat = ACCUMULATORS / GROUP_ROWS; p.repeat > 0; p.repeat--) {
            p.panel_columns = p.repeat << p.lane_bits;
            p.panels = (uint32_t)ceil_div(p.n, p.panel_columns);
            uint64_t steps = ceil_div(p.m, (uint64_t)p.groups * GROUP_ROWS) * p.panels * p.repeat;
            if (steps < fewest && fits(&p, hw)) {
                fewest = steps;
                *best = p;
            }
        }
    }
    return fewest != UINT64_MAX;
}

int gpnpu_tiling(const gpnpu_tiling_request *request, gpnpu_tiling_result *result)
{
    plan p = {.slope = 0.001F};
    for (size_t i = 0; i < request->attribute_count; i++) {
        char *end;
        p.slope = strtof(request->attributes[i].value, &end);
        if (strcmp(request->attributes[i].name, "slope") != 0 || *end ||
            !(p.slope >= 0 && p.slope <= 1))
            return refuse(result, "the only attribute is slope, from 0 to 1");
    }
    if (!read_sizes(&p, request))
        return refuse(result, "expected A of M x K, B of K x N, a bias of N, and C of M x N");
    if (!split_array(&p, &request->hardware))
        return refuse(result, "K is too large for the LRM or the OCM");
    uint64_t tile_rows = (uint64_t)p.groups * GROUP_ROWS;
    uint64_t row_blocks = ceil_div(request->hardware.num_cores, p.panels);
    p.block_rows = (uint32_t)(ceil_div(ceil_div(p.m, tile_rows), row_blocks) * tile_rows);

    result->block_count = p.panels * (uint32_t)ceil_div(p.m, p.block_rows);
    result->workspace_bytes = (uint64_t)result->block_count * BLOCK_WORKSPACE;
    result->data_bytes = sizeof p;
    memcpy(result->data, &p, sizeof p);
    return 0;
}
