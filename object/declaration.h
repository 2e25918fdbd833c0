/* A control-core kernel's signature. GPNPU_KERNEL leaves the C text of its parameters in the symbol
 * NAME.parameters, and NAME is a function with the standard calling convention. */
#ifndef NPU_OBJECT_DECLARATION_H
#define NPU_OBJECT_DECLARATION_H

#include "object/signature.h"

#define NPU_DECLARATION_SUFFIX ".parameters"

/* In the block, each parameter has 8 bytes. Throws for one that cannot be passed. */
npu_signature npu_declared_signature(npu_scope *scope, const npu_program *program,
                                     const npu_symbol *declaration, const char *name);

#endif
