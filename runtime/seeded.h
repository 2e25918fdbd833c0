/* Seeded data stands in for real data only where the caller has asked for that. */
#ifndef NPU_RUNTIME_SEEDED_H
#define NPU_RUNTIME_SEEDED_H

#include "inputs/inputs.h"
#include "runtime/options/options.h"
#include "runtime/program.h"

/* Before outputs are computed. Without a seed it throws if only some inputs are given, and as the
 * function below does if any is. */
void npu_refuse_seeded_data(npu_scope *scope, const gpnpu_program *program,
                            const npu_binding *bindings, const gpnpu_options *options);

/* Before a program gets real inputs, which are unknown if `bindings` is NULL. Without a seed it
 * throws if its int8 ranges are those of seeded or of other inputs. */
void npu_refuse_foreign_ranges(npu_scope *scope, const gpnpu_program *program,
                               const npu_binding *bindings, const gpnpu_options *options);

#endif
