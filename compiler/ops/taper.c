/* The constants of signal processing: windows, and the filters of the mel scale. */
#include "compiler/ir/constant.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

typedef double element_fn(const void *recipe, int64_t index);

typedef struct {
    element_fn *element;
    const void *recipe;
    npu_dtype type;
    int64_t count;
} table;

static void fill_table(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const table *t = context;
    for (int64_t i = 0; i < t->count; i++) {
        double number = t->element(t->recipe, i);
        if (npu_dtype_is_float(t->type))
            npu_convert_elements((char *)elements + i * npu_dtype_bytes(t->type), t->type, &number,
                                 NPU_F64, 1);
        else
            npu_set_element_integer(elements, t->type, i, isfinite(number) ? (int64_t)number : 0);
    }
}

static void give_table(npu_node *node, npu_shape shape, element_fn *element, const void *recipe)
{
    npu_give(node, 0, npu_attr_type(node, "output_datatype", NPU_F32), shape);
    npu_edge *result = node->outputs.items[0];
    table t = {element, recipe, result->type, npu_edge_count(result)};
    result->elements = npu_ir_constant_computed(node->scope, t.type, t.count, fill_table,
                                                npu_copy(node->scope, &t, 1, sizeof t));
}

/* The weights of the first three harmonics. */
typedef struct {
    double weights[3], period;
} cosine_sum;

static double cosine_sum_at(const void *recipe, int64_t index)
{
    const cosine_sum *s = recipe;
    double angle = 2 * PI * (double)index / s->period;
    return s->weights[0] - s->weights[1] * cos(angle) + s->weights[2] * cos(2 * angle);
}

static void give_window(npu_node *node, cosine_sum s)
{
    int64_t size = npu_node_int(node, 0, "size");
    s.period = (double)size - !npu_attr_int(node, "periodic", 1);
    give_table(node, NPU_DIMS(size), cosine_sum_at, npu_copy(node->scope, &s, 1, sizeof s));
}

static void infer_hann(npu_node *node)
{
    give_window(node, (cosine_sum){.weights = {0.5, 0.5}});
}

static void infer_hamming(npu_node *node)
{
    cosine_sum s = {.weights = {25. / 46, 21. / 46}};
    if (node->opset >= 29) {
        s.weights[0] = npu_attr_float(node, "alpha", 0.54F);
        s.weights[1] = npu_attr_float(node, "beta", 0.46F);
    }
    give_window(node, s);
}

static void infer_blackman(npu_node *node)
{
    give_window(node, (cosine_sum){.weights = {0.42, 0.5, 0.08}});
}

typedef struct {
    int64_t filters;
    double lowest_mel, mel_step, bins_per_hertz;
} mel_scale;

#define MEL_CORNER_HERTZ 700.0

static double mel_of(double hertz)
{
    return log1p(hertz / MEL_CORNER_HERTZ);
}

static double corner_bin(const mel_scale *s, int64_t corner)
{
    return floor(MEL_CORNER_HERTZ * expm1(s->lowest_mel + (double)corner * s->mel_step) *
                 s->bins_per_hertz);
}

/* Filter i is a triangle over the corners i to i + 2. */
static double mel_weight_at(const void *recipe, int64_t index)
{
    const mel_scale *s = recipe;
    int64_t filter = index % s->filters, row = index / s->filters;
    double bin = (double)row, centre = corner_bin(s, filter + 1);
    double foot = corner_bin(s, bin < centre ? filter : filter + 2);
    return bin == centre ? 1 : foot == centre ? 0 : fmax((bin - foot) / (centre - foot), 0);
}

static void infer_mel_weight_matrix(npu_node *node)
{
    int64_t filters = npu_node_int(node, 0, "num_mel_bins");
    int64_t length = npu_node_int(node, 1, "dft_length"), bins = length / 2 + 1;
    double rate = (double)npu_node_int(node, 2, "sample_rate");
    double lowest = npu_node_real(node, 3, "lower_edge_hertz");
    double highest = npu_node_real(node, 4, "upper_edge_hertz");
    mel_scale s = {filters, mel_of(lowest),
                   (mel_of(highest) - mel_of(lowest)) / ((double)filters + 2),
                   ((double)length + 1) / rate};
    if (!(rate > 0 && lowest >= 0 && lowest <= highest &&
          corner_bin(&s, npu_min(filters, INT32_MAX) + 1) <= (double)bins))
        NPU_INVALID(node, "its edges are %g and %g Hz; expected them in order, from 0 to %g",
                    lowest, highest, rate / 2);
    give_table(node, NPU_DIMS(bins, filters), mel_weight_at,
               npu_copy(node->scope, &s, 1, sizeof s));
}

// clang-format off
#define TABLE(name, infer, count, attributes) \
    {name, infer, NULL, {count, count, 1 << NPU_I32 | 1 << NPU_I64, 1}, attributes, NPU_KEEPS_TYPES, \
     .described = NPU_ALL_INPUTS}

const npu_operator npu_taper_operators[] = {
    TABLE("HannWindow", infer_hann, 1, "output_datatype periodic"),
    TABLE("HammingWindow", infer_hamming, 1, "alpha beta output_datatype periodic"),
    TABLE("BlackmanWindow", infer_blackman, 1, "output_datatype periodic"),
    TABLE("MelWeightMatrix", infer_mel_weight_matrix, 5, "output_datatype"),
    {0},
};
// clang-format on
