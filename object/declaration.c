#include "object/declaration.h"

#include <ctype.h>

#include "base/math.h"
#include "object/lookup.h"

enum { SLOT_BYTES = 8, POINTER_BYTES = 4, MOST_PARAMETERS = 128 };

/* Each name lies between bars. */
static const struct {
    const char *names;
    npu_dtype type;
} types[] = {
    {"|float|", NPU_F32},
    {"|_Float16|__fp16|", NPU_F16},
    {"|double|", NPU_F64},
    {"|_Bool|bool|", NPU_BOOL},
    {"|int8_t|signed char|", NPU_I8},
    {"|uint8_t|unsigned char|", NPU_U8},
    {"|int16_t|short|short int|", NPU_I16},
    {"|uint16_t|unsigned short|unsigned short int|", NPU_U16},
    {"|int32_t|int|signed|signed int|long|long int|ptrdiff_t|intptr_t|", NPU_I32},
    {"|uint32_t|unsigned|unsigned int|unsigned long|unsigned long int|size_t|uintptr_t|", NPU_U32},
    {"|int64_t|long long|long long int|", NPU_I64},
    {"|uint64_t|unsigned long long|unsigned long long int|", NPU_U64},
};

static bool is_among(npu_scope *scope, const char *word, const char *names)
{
    return strstr(names, npu_format(scope, "|%s|", word)) != NULL;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80)
        length++;
    return length;
}

/* Of "const float *restrict x". The last word is the name. Returns the number of stars. */
static int read_words(npu_scope *scope, npu_parameter *parameter, const char *text)
{
    npu_text type = {.scope = scope};
    int stars = 0;
    for (size_t length; *text && *text != '['; text += length ? length : 1) {
        length = word_length(text);
        stars += *text == '*';
        const char *word = npu_format(scope, "%.*s", (int)length, text);
        parameter->read_only |= !stars && strcmp(word, "const") == 0;
        if (!length || is_among(scope, word, "|const|volatile|restrict|__restrict|__restrict__|"))
            continue;
        if (parameter->name)
            npu_text_printf(&type, "%s%s", type.size ? " " : "", parameter->name);
        parameter->name = word;
    }
    parameter->type_name = npu_text_string(&type);
    return stars + (*text == '[');
}

/* False if it cannot be passed. A pointer to any other type takes a buffer of any type. */
static bool read_parameter(npu_scope *scope, npu_parameter *parameter, const char *text)
{
    int stars = read_words(scope, parameter, text);
    for (size_t i = 0; i < NPU_COUNT(types); i++)
        if (is_among(scope, parameter->type_name, types[i].names))
            parameter->type = types[i].type;
    parameter->space = stars ? NPU_GLOBAL : NPU_BY_VALUE;
    parameter->width = 1;
    parameter->size = stars ? POINTER_BYTES : (uint32_t)npu_dtype_bytes(parameter->type);
    /* Versions of clang pass a half in different registers. */
    bool passable = stars == 1 || (!stars && parameter->type && parameter->type != NPU_F16);
    return passable && *parameter->type_name && !strchr(text, '(');
}

npu_signature npu_declared_signature(npu_scope *scope, const npu_program *program,
                                     const npu_symbol *declaration, const char *name)
{
    const char *file = program->info.model_name;
    const npu_symbol *function = npu_program_symbol(program, name);
    uint64_t size;
    const char *text = (const char *)npu_program_bytes(program, declaration->address, &size);
    if (!function || !text || !memchr(text, '\0', size))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: kernel '%s' lacks its function or its parameters' text", file, name);
    npu_signature kernel = {.name = name, .entry = function->address, .on_control_core = true};
    kernel.parameters = NPU_NEW(scope, npu_parameter, MOST_PARAMETERS);
    for (char *rest = *text && strcmp(text, "void") != 0 ? npu_format(scope, "%s", text) : NULL;
         rest;) {
        const char *part = strsep(&rest, ",");
        if (kernel.parameter_count == MOST_PARAMETERS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s: kernel '%s' has more than %d parameters",
                      file, name, MOST_PARAMETERS);
        npu_parameter *parameter = &kernel.parameters[kernel.parameter_count++];
        if (!read_parameter(scope, parameter, part))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "%s: kernel '%s' cannot take '%s'; expected a named pointer, or an integer, "
                      "float or double under its standard name",
                      file, name, part + (*part == ' '));
        parameter->offset = kernel.block_bytes;
        kernel.block_bytes += SLOT_BYTES;
    }
    return kernel;
}
