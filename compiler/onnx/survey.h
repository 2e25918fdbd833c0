/* What an import learns of each node and tensor, for tools that work on the ONNX graph itself. */
#ifndef NPU_COMPILER_ONNX_SURVEY_H
#define NPU_COMPILER_ONNX_SURVEY_H

#include "compiler/onnx/import.h"
#include "compiler/onnx/names.h"

typedef struct npu_survey_node npu_survey_node;

typedef struct {
    const char *name;
    size_t index;
    npu_dtype type; /* NPU_NO_TYPE if neither it nor the shape is known */
    npu_shape shape;
    bool is_constant; /* for these input shapes */
    bool is_fixed;    /* for any: no graph input leads to it */
    bool is_output;
    bool decides_shape;                         /* a graph input whose given value was used */
    const npu_survey_node *producer;            /* NULL for an input or initializer */
    NPU_VEC(const npu_survey_node *) consumers; /* each once */
} npu_survey_tensor;

struct npu_survey_node {
    const Onnx__NodeProto *proto;
    size_t index;
    const char *label;                     /* as regions name it */
    const char *type;                      /* "Conv", or "com.microsoft.QGemm" */
    npu_survey_tensor **inputs, **outputs; /* as many as the proto has; NULL for an absent one */
    uint64_t macs;
    npu_dtype mac_type;
    bool is_constant;    /* all of its results are */
    const char *refusal; /* why it cannot run, or NULL */
    bool is_custom;      /* it runs a user's kernel */
    bool is_unchecked;   /* the operator is known, but the shape of an input is not */
};

typedef struct {
    const npu_onnx_model *model;
    npu_survey_node *nodes; /* those that an output needs, each after its producers */
    size_t node_count;
    npu_survey_tensor **inputs; /* as npu_onnx_inputs lists them */
    NPU_VEC(npu_survey_tensor *) tensors;
    npu_names by_name; /* of npu_survey_tensor */
    struct npu_surveyor *surveyor;
} npu_survey;

/* A node that cannot run throws as in an import, unless `tolerant`. Its results then have the types
 * and shapes that the file declares, if it does. */
npu_survey *npu_onnx_survey(npu_scope *scope, const npu_onnx_model *model,
                            const npu_onnx_options *options, bool tolerant);

/* The elements of a constant tensor, dense and row-major. float64 comes as float32. */
npu_ir_constant *npu_survey_elements(npu_scope *scope, const npu_survey *survey,
                                     const npu_survey_tensor *tensor);

#endif
