#include "compiler/passes/passes.h"

#include "base/math.h"
#include "base/text.h"
#include "compiler/convert/assumptions.h"
#include "compiler/convert/convert.h"
#include "compiler/convert/structure.h"
#include "compiler/directives/apply.h"
#include "compiler/graph/build.h"
#include "compiler/graph/node.h"
#include "compiler/graph/order.h"
#include "compiler/graph/verify.h"
#include "compiler/lower/lower.h"
#include "compiler/passes/inline.h"
#include "compiler/passes/list.h"
#include "compiler/passes/weights.h"

static void order(npu_compilation *c)
{
    if (!c->graph->outputs.count)
        NPU_INVALID(c, "the graph has no outputs");
    npu_graph_order(c->graph);
}

static void check(npu_compilation *c)
{
    npu_sizes_check_limits(c->options.size_limits, c->graph);
    npu_refuse(c);
}

static void plan(npu_compilation *c)
{
    c->directed = c->graph->nodes;
    if (c->options.directives.count)
        npu_directives_match(&c->options.directives, c->graph);
    npu_rewrite_products(c);
    const npu_compile_options *o = &c->options;
    if (o->precision || o->directives.count || o->weight_block)
        c->plan =
            npu_plan_conversion(c->graph, (npu_conversion_request){{o->precision, o->weight_bits},
                                                                   o->weight_block,
                                                                   o->has_fixed_ranges,
                                                                   o->quantized_io});
}

/* The converted graph is a new one, and as yet has no types. */
static void apply_plan(npu_compilation *c)
{
    npu_edges inputs = c->graph->inputs;
    if (c->plan->changes)
        c->graph = npu_convert(c->plan, c->options.extra_outputs);
    else if (c->options.extra_outputs.count)
        npu_graph_add_outputs(c->graph, c->options.extra_outputs);
    else
        return;
    npu_graph_order(c->graph);
    npu_shape_inputs(c);
    npu_infer(c);
    npu_refuse(c);
    /* It lacks the branches that other values would have chosen. */
    for (size_t i = 0; i < inputs.count; i++)
        if (inputs.items[i]->decides_shape)
            npu_edge_elements(c->graph->inputs.items[i], "an input");
}

static void convert(npu_compilation *c)
{
    if (c->plan)
        apply_plan(c);
    npu_dtype activations = c->options.precision, cache = c->options.kv_precision;
    if ((activations || cache) && npu_has_attention(c->graph))
        npu_graph_set_attention(c->graph,
                                c->plan && c->plan->is_by_token ? activations : NPU_NO_TYPE,
                                cache ? cache : activations);
    c->graph->header.hash += cache; /* so that a store tells the runs apart */
    if (c->options.quantized_io)
        npu_graph_set_quantized_io(c->graph);
    c->graph->codes_ports = npu_graph_has_quantized_io(c->graph);
}

/* An error is about the model, unless it is about the options and names them itself. */
enum { OF_MODEL, OF_OPTIONS };

// clang-format off
static const struct {
    const char *name;
    npu_pass_fn *run;
    npu_graph_state leaves;
    int errors;
} PASSES[] = {
    {"inline",    npu_inline_functions,    NPU_CONNECTED, OF_MODEL},
    {"ports",     npu_select_ports,        NPU_CONNECTED, OF_OPTIONS},
    {"order",     order,                   NPU_ORDERED,   OF_MODEL},
    {"decoder",   npu_shape_decoder,       NPU_ORDERED,   OF_MODEL},
    {"inputs",    npu_shape_inputs,        NPU_ORDERED,   OF_MODEL},
    {"infer",     npu_infer,               NPU_ORDERED,   OF_MODEL},
    {"check",     check,                   NPU_TYPED,     OF_MODEL},
    {"plan",      plan,                    NPU_TYPED,     OF_OPTIONS},
    {"convert",   convert,                 NPU_TYPED,     OF_OPTIONS},
    {"decode",    npu_decode,              NPU_TYPED,     OF_MODEL},
    {"rewrite",   npu_rewrite,             NPU_TYPED,     OF_MODEL},
    {"attention", npu_recognize_attention, NPU_TYPED,     OF_MODEL},
    {"positions", npu_compute_positions,   NPU_TYPED,     OF_MODEL},
    {"rotary",    npu_join_rotations,      NPU_TYPED,     OF_MODEL},
    {"gelu",      npu_join_gelus,          NPU_TYPED,     OF_MODEL},
    {"fold",      npu_fold,                NPU_TYPED,     OF_MODEL},
    {"fuse",      npu_fuse,                NPU_TYPED,     OF_OPTIONS},
    {"layout",    npu_choose_layouts,      NPU_TYPED,     OF_MODEL},
};
// clang-format on

npu_compilation *npu_compilation_new(npu_scope *scope, const npu_graph *source,
                                     const npu_compile_options *options)
{
    npu_compilation *c = NPU_NEW(scope, npu_compilation, 1);
    *c = (npu_compilation){scope, source, .compile = npu_compile};
    if (options)
        c->options = *options;
    return c;
}

size_t npu_pass_index(npu_scope *scope, const char *name)
{
    if (!name)
        return NPU_COUNT(PASSES) - 1;
    npu_text names = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(PASSES); i++)
        if (npu_same_name(name, PASSES[i].name))
            return i;
    for (size_t i = 0; i < NPU_COUNT(PASSES); i++)
        npu_text_printf(&names, "%s%s", i ? ", " : "", PASSES[i].name);
    npu_throw(scope, NPU_ERR_INVALID, "there is no pass '%s'; the passes are %s", name, names.data);
}

static void run_step(npu_compilation *c, void (*step)(npu_scope *, void *), int errors)
{
    npu_status status = npu_scope_try(c->scope, step, c);
    if (status != NPU_OK && errors == OF_MODEL)
        npu_error_context(c->scope->err, "'%s'", npu_graph_source(c->source));
    npu_check(c->scope, status);
}

static void run_next(npu_scope *scope, void *user)
{
    npu_compilation *c = user;
    PASSES[c->passes_run].run(c);
    const char *fault = npu_graph_verify(c->graph, PASSES[c->passes_run].leaves);
    if (fault)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "internal error after the pass '%s': %s",
                  PASSES[c->passes_run].name, fault);
}

void npu_run_passes(npu_compilation *c, const char *last)
{
    for (size_t end = npu_pass_index(c->scope, last); c->passes_run <= end; c->passes_run++)
        run_step(c, run_next, PASSES[c->passes_run].errors);
}

static void lower(npu_scope *scope, void *user)
{
    (void)scope;
    npu_compilation *c = user;
    c->ir = npu_lower(c->graph);
}

npu_ir_graph *npu_compilation_lower(npu_compilation *c)
{
    npu_run_passes(c, NULL);
    npu_hash_weights_files(c);
    run_step(c, lower, OF_MODEL);
    c->ir->assumptions = npu_graph_assumptions(c->graph) | (c->plan ? c->plan->assumptions : 0);
    c->ir->inputs_hash = npu_graph_inputs_hash(c->graph);
    if (c->options.directives.count)
        npu_directives_apply(c->scope, c->ir, c->directed);
    return c->ir;
}

npu_ir_graph *npu_compile(npu_scope *scope, const npu_graph *source,
                          const npu_compile_options *options)
{
    return npu_compilation_lower(npu_compilation_new(scope, source, options));
}

npu_ir_graph *npu_compile_showing(npu_scope *scope, const npu_graph *source,
                                  const npu_compile_options *options, npu_string_list tensors)
{
    npu_compilation *c = npu_compilation_new(scope, source, options);
    npu_run_passes(c, "plan");
    npu_graph_add_outputs(c->graph, tensors);
    npu_graph_order(c->graph);
    for (size_t i = 0; i < c->graph->outputs.count; i++)
        npu_edge_need_defined(scope, c->graph->outputs.items[i]);
    return npu_compilation_lower(c);
}
