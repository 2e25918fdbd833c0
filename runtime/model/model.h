/* A model from any source, and its IR. */
#ifndef NPU_RUNTIME_MODEL_MODEL_H
#define NPU_RUNTIME_MODEL_MODEL_H

#include "api/api.h"
#include "compiler/graph/graph.h"
#include "guard/sources.h"
#include "object/program.h"
#include "runtime/model/workload.h"
#include "sim/trace/trace.h"

struct gpnpu_model {
    npu_arena arena;
    const char *source;
    const npu_graph *graph; /* or else one of the next two */
    const npu_workload_file *workload;
    const npu_program *compiled;
    bool stand_alone; /* `compiled` is an executable from the toolchain, made for no hardware */
    const npu_trace *trace;               /* if it is one, `compiled` only describes the program */
    npu_bytes generation_notes;           /* if that trace is of one */
    const struct npu_launch_plan *launch; /* if a stand-alone program is to launch a kernel */
    const npu_tensor *inputs;             /* as declared: open dimensions are negative */
    size_t input_count;
    npu_sources sources;
};

/* Makes it the model of that graph, which its arena must hold. */
void npu_model_set_graph(npu_scope *scope, gpnpu_model *model, const npu_graph *graph);

/* Throws if it is a workload. `what` needs a single model, as in "quantize". */
void npu_refuse_workload(npu_scope *scope, const gpnpu_model *model, const char *what);

/* Its input ports, as tensors without data. */
npu_tensor *npu_program_inputs(npu_scope *scope, const npu_program *program);

#endif
