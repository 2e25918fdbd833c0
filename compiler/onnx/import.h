/* From ONNX to the IR. Everything returned lives in the scope's arena, and failures are thrown. */
#ifndef NPU_COMPILER_ONNX_IMPORT_H
#define NPU_COMPILER_ONNX_IMPORT_H

#include "compiler/ir/ir.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/onnx.pb-c.h"

/* Gives an initializer's elements, dense and row-major, or NULL to use those in the message. */
typedef npu_ir_constant *npu_onnx_supplier(npu_scope *scope, const Onnx__TensorProto *initializer,
                                           void *user);

/* Read from a file, or filled in by a caller that builds the message itself. */
typedef struct {
    const Onnx__ModelProto *proto;
    const char *name;          /* the graph's: for a file, its name without folder or extension */
    const char *path;          /* NULL for a model in memory, which can have no external data */
    uint64_t hash;             /* of the file */
    npu_onnx_supplier *supply; /* optional */
    void *user;
    const Onnx__ModelProto *nested; /* as read, before its functions were inlined; or NULL */
} npu_onnx_model;

/* Maps and parses the file. Weights stay in the mapping, which lasts as long as the arena. */
npu_onnx_model *npu_onnx_open(npu_scope *scope, const char *path);

/* The same for a file's bytes, which must outlive the model. */
npu_onnx_model *npu_onnx_parse(npu_scope *scope, const char *name, const void *bytes, size_t size);

/* A copy whose model and graph messages may be changed. What those point to is shared. */
npu_onnx_model *npu_onnx_copy_model(npu_scope *scope, const npu_onnx_model *model);

enum { NPU_ONNX_SYMBOLIC = -1 };

/* The inputs that a run must be given, in graph order, without data. A dimension that the model
 * leaves open is NPU_ONNX_SYMBOLIC, and so is the rank of an input that declares no shape. */
npu_tensor *npu_onnx_inputs(npu_scope *scope, const npu_onnx_model *model, size_t *count);

typedef struct {
    /* Each fixes the shape of the input that it names, which the caller has checked it against. One
     * that has `data`, of its `type`, also gives the value, which is used only if it decides a
     * shape. */
    const npu_tensor *inputs;
    size_t input_count;
    int64_t batch_size;  /* of a symbolic first dimension that nothing else fixes; 0 means 1 */
    bool random_weights; /* make up the weights whose external file is absent */
    uint64_t seed;
    bool narrows_float64;        /* compute float64 in float32, and do not refuse it */
    bool narrows_ports;          /* hold 64-bit inputs and outputs in 32 bits, as a kernel's are */
    const npu_names *boundaries; /* labels of nodes that nothing later is fused with; or NULL */
    const struct npu_custom_ops *custom; /* or NULL */
} npu_onnx_options;

/* The graph points into the model, which it leaves unchanged. NULL options are all zero. */
npu_ir_graph *npu_onnx_import(npu_scope *scope, const npu_onnx_model *model,
                              const npu_onnx_options *options);

/* Reads a serialized TensorProto, as in ONNX's test data. The data is an aligned copy, and the name
 * is NULL if the file has none. */
npu_tensor npu_onnx_read_tensor(npu_scope *scope, const char *path);

#endif
