#include "isa/descriptor_text.h"

#include "base/text.h"
#include "isa/descriptor_codec.h"

#define LINE "    #   "

static void print_space(FILE *out, const char *name, const npu_space *space)
{
    fprintf(out, " %s[", name);
    for (uint32_t d = 0; d < space->rank; d++) {
        const npu_pattern_dim *dim = &space->dims[d];
        fprintf(out, "%s%u:%d", d ? " " : "", dim->count, dim->stride);
        if (dim->guard)
            fprintf(out, "/g%d%+d", dim->guard - 1, dim->step);
    }
    fputc(']', out);
}

static void print_pattern(FILE *out, const char *name, const npu_pattern *pattern)
{
    fprintf(out, LINE "%s: element_bytes=%u lane_bits=%u%s repeat=%u lrm_pitch=%u", name,
            pattern->element_bytes, pattern->lane_bits, pattern->by_column ? " by_column" : "",
            pattern->repeat, pattern->lrm_pitch);
    print_space(out, "groups", &pattern->groups);
    print_space(out, "lanes", &pattern->lanes);
    print_space(out, "inner", &pattern->inner);
    for (uint32_t g = 0; g < pattern->guard_count; g++)
        fprintf(out, " g%u=%d<%u", g, pattern->guards[g].origin, pattern->guards[g].limit);
    if (pattern->index_limit)
        fprintf(out, " index=%u:%d", pattern->index_limit, pattern->index_stride);
    if (pattern->guard_count || pattern->index_limit)
        fprintf(out, " pad=0x%x", pattern->pad);
    fputc('\n', out);
}

static const char *print_flow(FILE *out, const uint32_t *words, size_t count,
                              const npu_structure *structure)
{
    npu_pattern pattern;
    const char *problem = npu_pattern_decode(&pattern, words, count, structure);
    if (!problem)
        print_pattern(out, "pattern", &pattern);
    return problem;
}

static const char *print_mac(FILE *out, const uint32_t *words, size_t count,
                             const npu_structure *structure)
{
    npu_mac_descriptor mac;
    const char *problem = npu_mac_decode(&mac, words, count, structure);
    if (problem)
        return problem;
    fprintf(out,
            LINE "%s x %s%s windows=%u window_pitch=%u columns=%u depth=%u lrm_zero=%d "
                 "stream_zero=%d\n",
            npu_dtype_name(mac.lrm_type), npu_dtype_name(mac.stream_type),
            mac.clear ? " clear" : "", mac.windows, mac.window_pitch, mac.columns, mac.depth,
            mac.lrm_zero, mac.stream_zero);
    print_pattern(out, "stream", &mac.stream);
    if (mac.zero_table)
        print_pattern(out, "zeros", &mac.zeros);
    if (mac.scale_type)
        print_pattern(
            out,
            npu_phrase_of("%s scales, block=%u", npu_dtype_name(mac.scale_type), mac.block).text,
            &mac.scales);
    return NULL;
}

static const char *print_requant(FILE *out, const uint32_t *words, size_t count,
                                 const npu_structure *structure)
{
    npu_requant_descriptor requant;
    const char *problem = npu_requant_decode(&requant, words, count, structure);
    if (problem)
        return problem;
    fprintf(out, LINE "%s to %s windows=%u columns=%u out_zero=%d min=%s max=%s scale=%s\n",
            requant.float_accumulators ? "float32" : "int32", npu_dtype_name(requant.out_type),
            requant.windows, requant.columns, requant.out_zero,
            npu_phrase_of("%.9g", requant.min).text, npu_phrase_of("%.9g", requant.max).text,
            requant.scale_table ? "table" : npu_phrase_of("%.9g", requant.scale).text);
    print_pattern(out, requant.bias_table ? "bias" : "items", &requant.bias);
    if (requant.scale_table)
        print_pattern(out, "scales", &requant.scales);
    return NULL;
}

static const char *print_dma(FILE *out, const uint32_t *words, size_t count)
{
    npu_dma_descriptor dma;
    const char *problem = npu_dma_decode(&dma, words, count);
    if (problem)
        return problem;
    fprintf(out, LINE "run_bytes=%u region=%u", dma.run_bytes, dma.region);
    for (int d = 0; d < NPU_DMA_DIMS; d++)
        if (dma.count[d] != 1)
            fprintf(out, " [count=%u ext_stride=%u ocm_stride=%u]", dma.count[d], dma.ext_stride[d],
                    dma.ocm_stride[d]);
    fputc('\n', out);
    return NULL;
}

static const char *print_launch(FILE *out, const uint32_t *words, size_t count,
                                const npu_structure *structure)
{
    npu_launch_descriptor launch;
    const char *problem = npu_launch_decode(&launch, words, count, structure);
    if (problem)
        return problem;
    fprintf(out, LINE "entry=0x%08x argument=0x%08x local_bytes=%u ocm_start=%u ocm_bytes=%u",
            launch.entry, launch.argument, launch.local_bytes, launch.ocm_start, launch.ocm_bytes);
    for (uint32_t d = 0; d < launch.dims; d++)
        fprintf(out, " [global=%u local=%u offset=%u]", launch.global_size[d], launch.local_size[d],
                launch.offset[d]);
    fputc('\n', out);
    for (uint32_t i = 0; i < launch.window_count; i++)
        fprintf(out, LINE "window 0x%08x size=%u external=0x%jx\n", launch.windows[i].address,
                launch.windows[i].size, (uintmax_t)launch.windows[i].external);
    return NULL;
}

void npu_descriptor_print(FILE *out, npu_op op, const uint32_t *words, size_t count,
                          const npu_structure *structure)
{
    const char *problem = NULL;
    switch (op) {
    case NPU_OP_MAC: problem = print_mac(out, words, count, structure); break;
    case NPU_OP_REQUANT: problem = print_requant(out, words, count, structure); break;
    case NPU_OP_DMA_LOAD:
    case NPU_OP_DMA_STORE: problem = print_dma(out, words, count); break;
    case NPU_OP_LAUNCH: problem = print_launch(out, words, count, structure); break;
    default: problem = print_flow(out, words, count, structure);
    }
    if (problem)
        fprintf(out, LINE "invalid descriptor: %s\n", problem);
}
