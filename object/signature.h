/* What a launch must know of an OpenCL kernel. An object holds it in the symbol NAME.signature, and
 * NAME.entry calls the kernel with the arguments in the block that a0 points to. */
#ifndef NPU_OBJECT_SIGNATURE_H
#define NPU_OBJECT_SIGNATURE_H

#include "base/bytes.h"
#include "base/scope.h"
#include "isa/descriptor.h"
#include "object/program.h"

#define NPU_SIGNATURE_SUFFIX ".signature"
#define NPU_ENTRY_SUFFIX ".entry"

/* The numbers are OpenCL's, and are stored. */
typedef enum { NPU_BY_VALUE, NPU_GLOBAL, NPU_CONSTANT, NPU_LOCAL } npu_parameter_space;

typedef struct {
    const char *name;
    const char *type_name; /* as declared, without the star of a pointer */
    npu_parameter_space space;
    bool read_only;
    npu_dtype type;        /* of the elements; NPU_NO_TYPE for a struct or void */
    uint32_t width;        /* elements in a vector, or 1 */
    uint32_t offset, size; /* in the block */
} npu_parameter;

typedef struct {
    const char *name;
    npu_parameter *parameters;
    size_t parameter_count;
    uint32_t block_bytes;
    uint32_t local_bytes;                   /* of its own variables, from the OCM window's start */
    uint32_t required_size[NPU_RANGE_DIMS]; /* of a work-group; zeros for any */
    uint32_t entry;                         /* not stored */
    bool on_control_core; /* a kernel of object/declaration.h, which is launched over blocks */
} npu_signature;

void npu_signature_write(npu_writer *writer, const npu_signature *signature);
npu_signature npu_signature_read(npu_scope *scope, const npu_program *program,
                                 const npu_symbol *symbol, const char *name);

/* "global const float *x". */
const char *npu_parameter_text(npu_scope *scope, const npu_parameter *parameter);

#endif
