#include "object/signature.h"

#include <string.h>

#include "object/lookup.h"

enum { VERSION = 1, MOST_BLOCK_BYTES = 1 << 20, WIDEST_VECTOR = 16 };

void npu_signature_write(npu_writer *writer, const npu_signature *signature)
{
    npu_put_varint(writer, VERSION);
    npu_put_varint(writer, signature->block_bytes);
    npu_put_varint(writer, signature->local_bytes);
    for (int d = 0; d < NPU_RANGE_DIMS; d++)
        npu_put_varint(writer, signature->required_size[d]);
    npu_put_varint(writer, signature->parameter_count);
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const npu_parameter *parameter = &signature->parameters[i];
        npu_put_string(writer, parameter->name);
        npu_put_string(writer, parameter->type_name);
        npu_put_varint(writer, parameter->space);
        npu_put_varint(writer, parameter->read_only);
        npu_put_varint(writer, parameter->type);
        npu_put_varint(writer, parameter->width);
        npu_put_varint(writer, parameter->offset);
        npu_put_varint(writer, parameter->size);
    }
}

static void read_parameter(npu_parameter *parameter, npu_reader *reader, uint32_t block_bytes,
                           npu_arena *arena)
{
    parameter->name = npu_get_string(reader, arena);
    parameter->type_name = npu_get_string(reader, arena);
    parameter->space = (npu_parameter_space)npu_get_bounded(reader, NPU_LOCAL);
    parameter->read_only = npu_get_bounded(reader, 1);
    parameter->type = (npu_dtype)npu_get_bounded(reader, NPU_BF16);
    parameter->width = (uint32_t)npu_get_bounded(reader, WIDEST_VECTOR);
    parameter->offset = (uint32_t)npu_get_bounded(reader, block_bytes);
    parameter->size = (uint32_t)npu_get_bounded(reader, block_bytes - parameter->offset);
    uint32_t element_bytes = (uint32_t)npu_dtype_bytes(parameter->type);
    uint32_t least = parameter->space == NPU_BY_VALUE ? element_bytes * parameter->width : 4;
    if (!parameter->width || parameter->size < least || (parameter->type && !element_bytes))
        npu_reader_fail(reader);
}

npu_signature npu_signature_read(npu_scope *scope, const npu_program *program,
                                 const npu_symbol *symbol, const char *name)
{
    const char *file = program->info.model_name;
    uint64_t size;
    const uint8_t *bytes = npu_program_bytes(program, symbol->address, &size);
    npu_reader reader = npu_reader_of(bytes, size < symbol->size ? size : symbol->size);
    uint64_t version = npu_get_varint(&reader);
    if (version > VERSION)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: kernel '%s' was built by a later gpnpu; build it again", file, name);
    npu_signature signature = {.name = name};
    signature.block_bytes = (uint32_t)npu_get_bounded(&reader, MOST_BLOCK_BYTES);
    signature.local_bytes = (uint32_t)npu_get_bounded(&reader, UINT32_MAX);
    for (int d = 0; d < NPU_RANGE_DIMS; d++)
        signature.required_size[d] = (uint32_t)npu_get_bounded(&reader, UINT32_MAX);
    signature.parameters =
        npu_get_array(&reader, &signature.parameter_count, sizeof(npu_parameter), scope->arena);
    for (size_t i = 0; i < signature.parameter_count; i++)
        read_parameter(&signature.parameters[i], &reader, signature.block_bytes, scope->arena);
    const npu_symbol *entry =
        npu_program_symbol(program, npu_format(scope, "%s" NPU_ENTRY_SUFFIX, name));
    if (reader.out_of_memory)
        npu_throw_memory(scope);
    if (reader.failed || !version || !entry)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: the signature or entry of kernel '%s' is damaged; build it again", file,
                  name);
    signature.entry = entry->address;
    return signature;
}

const char *npu_parameter_text(npu_scope *scope, const npu_parameter *parameter)
{
    static const char *const spaces[] = {"", "global ", "constant ", "local "};
    bool says_const = parameter->read_only && parameter->space == NPU_GLOBAL;
    return npu_format(scope, "%s%s%s %s%s", spaces[parameter->space], says_const ? "const " : "",
                      parameter->type_name, parameter->space == NPU_BY_VALUE ? "" : "*",
                      parameter->name);
}
