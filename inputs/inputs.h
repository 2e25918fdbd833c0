/* The tensors and shapes that a caller gives, and how they meet a model's inputs. */
#ifndef NPU_INPUTS_INPUTS_H
#define NPU_INPUTS_INPUTS_H

#include "api/api.h"
#include "base/tensor.h"
#include "guard/sources.h"
#include "image/image.h"
#include "image/tensor.h"
#include "prof/record/record.h"

/* Their keys among a stored run's options. */
#define NPU_INPUT_KEY "input"
#define NPU_ARRAY_KEY "array" /* an input given in memory, of which only the shape is kept */
#define NPU_SHAPE_KEY "shape"

typedef enum { NPU_GIVEN_TENSOR, NPU_GIVEN_RAW, NPU_GIVEN_SHAPE, NPU_GIVEN_IMAGE } npu_given_kind;

typedef struct {
    npu_given_kind kind;
    npu_tensor tensor;  /* a raw file has only its name and data */
    size_t raw_bytes;   /* of a raw file */
    const char *origin; /* for messages and the report: the file, or else a few words */
    const npu_image *image;
} npu_given;

/* A tensor, raw or image file. */
npu_given npu_read_given(npu_scope *scope, const char *path);

struct gpnpu_inputs {
    npu_arena arena;
    NPU_VEC(npu_given) given;
    npu_option_list options; /* the calls that made it, for a stored run */
    npu_image_settings image;
    npu_sources sources;
};

/* One input of a model, and what was given for it. */
typedef struct {
    npu_tensor tensor;  /* the input's name; without data, its type and the best known shape */
    const char *origin; /* NULL if nothing was given */
} npu_binding;

/* Adds a value, or the lack of one, to a hash of inputs. */
uint64_t npu_hash_input(uint64_t hash, const npu_tensor *value);

/* A binding for each wanted input, whose negative dimensions or rank are open. Throws for a name,
 * shape or type that does not fit. `inputs` may be NULL. */
npu_binding *npu_bind_inputs(npu_scope *scope, const gpnpu_inputs *inputs, const npu_tensor *wanted,
                             size_t count);

/* The same for inputs of a graph, whose dimensions a shape may then name. `source` may be NULL. */
struct npu_graph;
npu_binding *npu_bind_graph_inputs(npu_scope *scope, const gpnpu_inputs *inputs,
                                   const npu_tensor *wanted, size_t count,
                                   const struct npu_graph *source);

/* Checks a caller's tensor, and borrows its data. It has no name. */
npu_tensor npu_tensor_of_view(npu_scope *scope, const gpnpu_tensor *view);

gpnpu_tensor npu_tensor_view(const char *name, npu_dtype type, const npu_shape *shape,
                             const void *data);

#endif
