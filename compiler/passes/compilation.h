/* A model on its way through the passes. */
#ifndef NPU_COMPILER_PASSES_COMPILATION_H
#define NPU_COMPILER_PASSES_COMPILATION_H

#include "base/contents.h"
#include "compiler/custom/custom_ops.h"
#include "compiler/directives/directives.h"
#include "compiler/sizes/sizes.h"

/* Zero is the default of each. A pass reads them when it runs, so a caller may set them late. */
typedef struct {
    /* Each fixes the shape of the input that it names, which the caller has checked it against. One
     * that has `data`, of its `type`, also gives the value, which is used only if it decides a
     * shape. */
    const npu_tensor *inputs;
    size_t input_count;
    int64_t batch_size;  /* of an open first dimension that nothing else fixes; 0 means 1 */
    bool random_weights; /* make up the weights whose file is absent */
    uint64_t seed;
    const npu_custom_ops *custom;
    npu_directives directives;
    npu_dtype precision, kv_precision; /* of the activations, and of the cache */
    int weight_bits;                   /* as in npu_precision */
    int64_t weight_block;
    bool has_fixed_ranges; /* even a transformer's int8 activations get one range a tensor */
    bool quantized_io;
    bool narrows_float64, narrows_ports; /* as in the graph */
    bool keeps_branches;     /* leave a choice to the device, even if a given input makes it */
    npu_string_list ignored; /* each a port's name or a pattern, or several with commas */
    npu_string_list extra_outputs;
    npu_size_limits size_limits;
    struct {
        int64_t tokens, capacity;
    } decoding; /* asks for the form that decoder.h describes, unless `tokens` is 0 */
} npu_compile_options;

/* All the passes, and lowering. */
typedef npu_ir_graph *npu_compile_fn(npu_scope *scope, const npu_graph *source,
                                     const npu_compile_options *options);

typedef struct {
    npu_scope *scope;
    const npu_graph *source; /* is never changed */
    npu_compile_options options;
    npu_compile_fn *compile; /* for a pass that needs a model of its own */
    size_t passes_run;
    npu_names sample_shapes; /* of npu_shape, by input: for what `options` leaves open */

    npu_graph *graph;
    npu_names files;                      /* of npu_contents: the weights' files, by location */
    NPU_VEC(const npu_contents *) mapped; /* the same, in order */
    size_t bodies_opened, copied_nodes;
    bool has_replaced; /* inference has put other nodes in the place of one */

    npu_nodes directed;            /* the nodes as the directives saw them */
    struct npu_conversion *plan;   /* NULL where no option asks for one */
    struct npu_decoding *decoding; /* likewise */
    npu_ir_graph *ir;
} npu_compilation;

typedef void npu_pass_fn(npu_compilation *c);

#endif
