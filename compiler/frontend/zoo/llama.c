/* One decode step of a Llama model in int8, from the builder of configs. */
#include <math.h>

#include "compiler/frontend/llama/network.h"
#include "compiler/frontend/llama/rotary.h"
#include "compiler/frontend/zoo/networks.h"
#include "compiler/frontend/zoo/tokens.h"

#define ROTARY_BASE 10000.0
/* The mean square of attention's weights, over the square of their mean. */
#define WEIGHT_SPREAD 4.0

/* The axes keep their names, so that generation can give them other sizes. */
static void fix_step(npu_edge *input, int64_t context)
{
    npu_declaration *own = npu_copy(input->graph->scope, input->declared, 1, sizeof *own);
    bool is_cache = own->shape.rank == 4;
    own->shape.dims[is_cache ? 2 : 1] = is_cache ? context : 1;
    input->declared = own;
}

void npu_build_llama_decode(npu_graph *graph, const npu_zoo_sizes *sizes)
{
    const npu_transformer_block top = {graph, .sizes = sizes};
    npu_block_need_multiple(&top, "hidden", sizes->hidden, "twice heads", 2 * sizes->heads);
    npu_block_need_multiple(&top, "heads", sizes->heads, "kv_heads", sizes->kv_heads);
    int64_t width = sizes->hidden / sizes->heads;
    npu_llama model = {.layer_count = sizes->layers,
                       .hidden = sizes->hidden,
                       .heads = sizes->heads,
                       .kv_heads = sizes->kv_heads,
                       .head_width = width,
                       .mlp = sizes->mlp,
                       .vocabulary = sizes->vocab,
                       .positions = INT32_MAX,
                       .layers = NPU_NEW(graph->scope, npu_llama_layer, (size_t)sizes->layers),
                       .rotary = npu_rotary_plain(graph->scope, width / 2, ROTARY_BASE),
                       .epsilon = 1e-5,
                       .score_scale = 1 / sqrt((double)width),
                       .weight_type = NPU_I8,
                       .attended_deviation =
                           fmin(1, sqrt(WEIGHT_SPREAD / (double)(sizes->context + 1)))};
    npu_build_llama(graph, &model, &(npu_checkpoint){0});
    for (size_t i = 0; i < graph->inputs.count; i++)
        fix_step(graph->inputs.items[i], sizes->context);
}
