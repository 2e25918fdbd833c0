#include "object/kernels.h"

#include <string.h>

#include "object/declaration.h"

enum { MOST_KERNELS = 4096 };

npu_signature *npu_program_kernels(npu_scope *scope, const npu_program *program, size_t *count)
{
    NPU_VEC(npu_signature) kernels = {0};
    for (size_t i = 0; i < program->symbol_count; i++) {
        const npu_symbol *symbol = &program->symbols[i];
        const char *suffix = strrchr(symbol->name, '.');
        bool declared = suffix && strcmp(suffix, NPU_DECLARATION_SUFFIX) == 0;
        if (!symbol->is_global || !suffix ||
            (!declared && strcmp(suffix, NPU_SIGNATURE_SUFFIX) != 0))
            continue;
        if (kernels.count == MOST_KERNELS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s has more than %d kernels; divide it",
                      program->info.model_name, MOST_KERNELS);
        const char *name = npu_format(scope, "%.*s", (int)(suffix - symbol->name), symbol->name);
        NPU_PUSH(
            scope, &kernels,
            (declared ? npu_declared_signature : npu_signature_read)(scope, program, symbol, name));
    }
    *count = kernels.count;
    return kernels.items;
}
