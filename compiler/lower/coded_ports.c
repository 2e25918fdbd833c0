#include "compiler/lower/coded_ports.h"

#include "compiler/graph/node.h"
#include "compiler/lower/operator.h"

/* So that the search is short in any graph. */
enum { MOST_READERS = 256 };

typedef struct {
    npu_coding coding;
    npu_dtype type; /* NPU_NO_TYPE before the first quantization */
    int readers;
} agreement;

/* False unless it is absent, or is one known number. */
static bool read_number(const npu_node *node, size_t input, double *number)
{
    npu_edge *tensor = npu_node_optional(node, input);
    if (tensor && (!tensor->is_constant || npu_edge_count(tensor) != 1))
        return false;
    *number = tensor ? *npu_edge_reals(tensor, "a scale or zero point") : 0;
    return true;
}

static bool agrees(agreement *all, const npu_node *quantization)
{
    npu_dtype type = quantization->outputs.items[0]->type;
    double scale, zero;
    if (npu_dtype_is_float(type) || !read_number(quantization, 1, &scale) ||
        !read_number(quantization, 2, &zero))
        return false;
    if (!all->type)
        *all = (agreement){{(float)scale, (int32_t)zero}, type, all->readers};
    return all->type == type && all->coding.scale == scale && all->coding.zero == zero;
}

static bool is_only_quantized(agreement *all, const npu_edge *tensor);

/* Moving or picking elements gives the same before a quantization as after it. */
static bool only_quantizes(agreement *all, const npu_node *node, size_t input)
{
    if (node->custom || ++all->readers > MOST_READERS)
        return false;
    if (node->traits & NPU_QUANTIZES)
        return input == 0 && agrees(all, node);
    bool moves = node->traits & NPU_KEEPS_RANGE && (!input || node->row->data == NPU_ALL_INPUTS);
    for (npu_edge **result = node->outputs.items; result < NPU_END(node->outputs); result++)
        moves = moves && (!npu_edge_is_used(*result) || is_only_quantized(all, *result));
    return moves;
}

static bool is_only_quantized(agreement *all, const npu_edge *tensor)
{
    for (npu_node **node = tensor->consumers.items; node < NPU_END(tensor->consumers); node++)
        for (size_t i = 0; i < (*node)->inputs.count; i++)
            if ((*node)->inputs.items[i] == tensor && npu_reads_elements(*node, i) &&
                !only_quantizes(all, *node, i))
                return false;
    return !tensor->is_output && tensor->type == NPU_F32;
}

npu_dtype npu_code_input(npu_lowering *l, npu_ir_port *port, const npu_edge *input)
{
    agreement all = {0};
    if (!l->graph->codes_ports || input->decides_shape || !is_only_quantized(&all, input) ||
        !npu_coding_fits(all.coding, input->type, all.type))
        return NPU_NO_TYPE;
    port->coding = all.coding;
    return all.type;
}

const npu_value *npu_code_output(npu_lowering *l, npu_ir_port *port, const npu_value *value)
{
    npu_quantized q;
    if (!l->graph->codes_ports || port->codes || !npu_quantized_match(l, &q, value))
        return value;
    npu_coding coding = {(float)q.scale, (int32_t)q.zero};
    if (coding.zero != q.zero || !npu_coding_fits(coding, port->type, q.codes->type))
        return value;
    port->coding = coding;
    return q.codes;
}

static void notice(npu_lowering *l, const npu_ir_port *ports, size_t count, const char *kind,
                   const char *reason)
{
    const npu_ir_port *first = NULL;
    size_t floats = 0;
    for (const npu_ir_port *port = ports; port < ports + count; port++) {
        if (!npu_dtype_is_float(port->type) || port->coding.scale > 0 || port->codes ||
            l->ir->buffers.items[port->buffer].is_state)
            continue;
        first = floats++ ? first : port;
    }
    if (first)
        NPU_PUSH(l->scope, &l->ir->notices,
                 npu_format(l->scope, "%s '%s'%s float on the device: %s", kind, first->name,
                            floats > 1 ? npu_format(l->scope, " and %zu more stay", floats - 1)
                                       : " stays",
                            reason));
}

void npu_notice_float_ports(npu_lowering *l)
{
    if (!l->graph->codes_ports)
        return;
    notice(l, l->ir->inputs.items, l->ir->inputs.count, "input",
           "the host quantizes only a float32 that the model first gives one fixed scale");
    notice(l, l->ir->outputs.items, l->ir->outputs.count, "output",
           "the host dequantizes only a float32 that the model has as codes with one fixed scale");
}
