#include "toolchain/opencl_ir.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "base/text.h"
#include "object/signature.h"
#include "toolchain/opencl_limits.h"

#define DIGITS "0123456789"
/* From clang 21 on, a kernel only calls its body, which has this before its name. */
#define BODY_PREFIX "__clang_ocl_kern_imp_"
#define LOCAL_MARK " addrspace(3) global "

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line != '\0');
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A name such as convert_int4_sat_rte belongs to the family convert_int. */
static void ask_for_builtin(npu_text *text, const char *name)
{
    const char *sat = strstr(name, "_sat"), *mode = strstr(name, "_rt");
    const char *suffix = sat ? sat : mode ? mode : name + strlen(name);
    int stem = (int)npu_min(suffix - name, (int64_t)strcspn(name, DIGITS));
    npu_text_printf(text, "#if defined BUILTIN_%s\nBUILTIN_%s\n", name, name);
    npu_text_printf(text, "#elif defined FAMILY_%.*s\nFAMILY_%.*s(%s, %.*s, %d, ROUND%s)\n#endif\n",
                    stem, name, stem, name, name, (int)strspn(name + stem, DIGITS), name + stem,
                    sat != NULL, mode ? mode : "");
}

const char *npu_opencl_builtins(const npu_llvm_module *module)
{
    npu_scope *scope = module->scope;
    npu_text text = {.scope = scope};
    for (const char *line = module->text; *line; line = next_line(line)) {
        const char *mangled = starts_with(line, "declare ") ? npu_llvm_after(line, " @_Z") : NULL;
        if (!mangled)
            continue;
        char *start;
        int length = (int)strtol(mangled, &start, 10);
        const char *name = npu_format(scope, "%.*s", length, start);
        if (!text.size)
            npu_text_put(&text, "#include \"builtins.h\"\n");
        if (length && !strstr(text.data, npu_format(scope, "\nBUILTIN_%s\n", name)))
            ask_for_builtin(&text, name);
    }
    return text.data;
}

/* From "float __attribute__((ext_vector_type(4)))*" or "float4*". */
static void find_element(npu_parameter *parameter, const char *base_type)
{
    static const struct {
        const char *name;
        npu_dtype type;
    } types[] = {{"char", NPU_I8},  {"uchar", NPU_U8}, {"short", NPU_I16}, {"ushort", NPU_U16},
                 {"int", NPU_I32},  {"uint", NPU_U32}, {"long", NPU_I64},  {"ulong", NPU_U64},
                 {"half", NPU_F16}, {"float", NPU_F32}};
    size_t length = strcspn(base_type, DIGITS " *");
    const char *rest = base_type + length, *vector = strstr(rest, "ext_vector_type(");
    long width = strtol(vector ? strchr(vector, '(') + 1 : rest, NULL, 10);
    bool plain = vector || strspn(rest, DIGITS "*") == strlen(rest);
    parameter->width = 1;
    for (size_t i = 0; i < NPU_COUNT(types) && plain && width <= 16; i++)
        if (strlen(types[i].name) == length && starts_with(base_type, types[i].name)) {
            parameter->type = types[i].type;
            parameter->width = (uint32_t)npu_max(1, width);
        }
}

static void describe_parameters(npu_signature *kernel, const npu_llvm_module *module,
                                const char *line)
{
    enum { SPACE, TYPE, BASE_TYPE, QUALIFIERS, NAME, KEYS };
    static const char *const keys[KEYS] = {"kernel_arg_addr_space", "kernel_arg_type",
                                           "kernel_arg_base_type", "kernel_arg_type_qual",
                                           "kernel_arg_name"};
    npu_words values[KEYS];
    for (int key = 0; key < KEYS; key++) {
        values[key] = npu_llvm_metadata(module, line, keys[key]);
        if (values[key].count != kernel->parameter_count)
            npu_llvm_refuse(module, line);
    }
    kernel->parameters = NPU_NEW(module->scope, npu_parameter, kernel->parameter_count);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        npu_parameter *parameter = &kernel->parameters[i];
        const char *type = values[TYPE].items[i];
        parameter->name = values[NAME].items[i];
        npu_opencl_check_parameter(module, kernel->name, parameter->name,
                                   values[BASE_TYPE].items[i]);
        parameter->type_name = npu_format(module->scope, "%.*s", (int)strcspn(type, "*"), type);
        parameter->space = (npu_parameter_space)strtol(values[SPACE].items[i], NULL, 10);
        parameter->read_only = strstr(values[QUALIFIERS].items[i], "const") != NULL;
        find_element(parameter, values[BASE_TYPE].items[i]);
    }
    npu_words required = npu_llvm_metadata(module, line, "reqd_work_group_size");
    for (size_t d = 0; d < required.count && d < NPU_RANGE_DIMS; d++)
        kernel->required_size[d] = (uint32_t)strtoul(required.items[d], NULL, 10);
}

/* Gives the parameter its place in the block, and writes the IR that makes %v`index` of it. */
static void load_argument(npu_text *out, npu_signature *kernel, size_t index,
                          const npu_llvm_module *module, const char *declaration)
{
    npu_llvm_type type = npu_llvm_read_type(module, declaration);
    const char *name = npu_format(out->scope, "%.*s", (int)(type.end - declaration), declaration);
    const char *copied = npu_llvm_after(declaration, " byval(");
    if (copied) {
        const char *align = npu_llvm_after(declaration, " align ");
        type = npu_llvm_read_type(module, copied);
        type.align = npu_max(type.align, align ? strtol(align, NULL, 10) : 1);
    }
    npu_parameter *parameter = &kernel->parameters[index];
    parameter->offset = (uint32_t)npu_round_up(kernel->block_bytes, type.align);
    parameter->size = (uint32_t)type.size;
    kernel->block_bytes = parameter->offset + parameter->size;
    npu_text_printf(out, "  %%at%zu = getelementptr i8, i8* %%block, i32 %u\n", index,
                    parameter->offset);
    if (copied) {
        npu_text_printf(out, "  %%v%zu = bitcast i8* %%at%zu to %s\n", index, index, name);
        return;
    }
    const char *pointer = starts_with(name, "ptr") ? "ptr" : npu_format(out->scope, "%s*", name);
    npu_text_printf(out, "  %%p%zu = bitcast i8* %%at%zu to %s\n", index, index, pointer);
    npu_text_printf(out, "  %%v%zu = load %s, %s %%p%zu, align %d\n", index, name, pointer, index,
                    (int)type.align);
}

/* The kernel's name with a suffix, as IR spells it. */
static const char *symbol(npu_scope *scope, const char *name, const char *suffix)
{
    name += *name == '"';
    return npu_format(scope, "\"%.*s%s\"", (int)strcspn(name, "\""), name, suffix);
}

/* The kernel is not inlined, which would lose its source lines. */
static void write_entry(npu_text *out, npu_signature *kernel, const npu_llvm_module *module,
                        const npu_words *declarations, const char *attributes)
{
    npu_text_printf(out, "define dso_local void @%s(i8* %%block) #%ld {\n",
                    symbol(out->scope, kernel->name, NPU_ENTRY_SUFFIX),
                    strtol(attributes, NULL, 10));
    for (size_t i = 0; i < declarations->count; i++)
        load_argument(out, kernel, i, module, declarations->items[i]);
    npu_text_printf(out, "  call void @%s(", kernel->name);
    for (size_t i = 0; i < declarations->count; i++) {
        const char *declaration = declarations->items[i], *own_name = strrchr(declaration, '%');
        if (!own_name)
            npu_llvm_refuse(module, declaration);
        npu_text_printf(out, "%s%.*s%%v%zu", i ? ", " : "", (int)(own_name - declaration),
                        declaration, i);
    }
    npu_text_put(out, ") noinline\n  ret void\n}\n");
}

static void write_signature(npu_text *out, const npu_signature *kernel)
{
    npu_writer writer = {0};
    npu_signature_write(&writer, kernel);
    size_t size;
    const uint8_t *bytes = npu_writer_finish(&writer, &size, out->scope->arena);
    if (!bytes)
        npu_throw_memory(out->scope);
    npu_text_printf(out, "@%s = dso_local constant [%zu x i8] c\"",
                    symbol(out->scope, kernel->name, NPU_SIGNATURE_SUFFIX), size);
    for (size_t i = 0; i < size; i++)
        npu_text_printf(out, "\\%02X", bytes[i]);
    npu_text_put(out, "\", section \".rodata.signatures\"\n");
}

static bool is_local_variable(const char *line)
{
    return *line == '@' && npu_llvm_after(line, " = internal" LOCAL_MARK);
}

static bool is_called_by_another(const npu_llvm_module *module, const char *name)
{
    bool quoted = *name == '"';
    const char *direct = npu_format(module->scope, " void @%s(", name);
    const char *body =
        npu_format(module->scope, " void @%.*s" BODY_PREFIX "%s(", quoted, name, name + quoted);
    int body_calls = 0;
    for (const char *line = module->text; *line; line = next_line(line)) {
        if (*line == ' ' && npu_llvm_after(line, direct))
            return true;
        body_calls += *line == ' ' && npu_llvm_after(line, body);
    }
    return body_calls > 1;
}

/* Clang names them KERNEL.VARIABLE. Each becomes a symbol with a fixed address. */
static void place_local_variables(npu_text *out, npu_signature *kernel,
                                  const npu_llvm_module *module)
{
    const char *prefix = symbol(out->scope, kernel->name, ".");
    for (const char *line = module->text; *line; line = next_line(line)) {
        if (!is_local_variable(line))
            continue;
        const char *name = npu_llvm_name(module, line), *type = npu_llvm_after(line, LOCAL_MARK);
        if (strncmp(symbol(out->scope, name, ""), prefix, strlen(prefix) - 1) != 0)
            continue;
        npu_llvm_type layout = npu_llvm_read_type(module, type);
        const char *stated = npu_llvm_after(layout.end, ", align ");
        int64_t align = stated ? npu_max(1, strtol(stated, NULL, 10)) : layout.align;
        int64_t offset = npu_round_up(kernel->local_bytes, align);
        kernel->local_bytes = (uint32_t)npu_min(offset + layout.size, UINT32_MAX);
        npu_text_printf(out, "@%s = external dso_local" LOCAL_MARK "%.*s, align %d", name,
                        (int)(layout.end - type), type, (int)align);
        const char *described = npu_llvm_after(layout.end, ", !dbg !");
        if (described)
            npu_text_printf(out, ", !dbg !%ld", strtol(described, NULL, 10));
        npu_text_put(out, "\n");
        npu_text_printf(out, "module asm \".set \\22%.*s\\22, %#x\"\n",
                        (int)strcspn(name + (*name == '"'), "\""), name + (*name == '"'),
                        NPU_OCM_WINDOW + ((uint32_t)offset & NPU_WINDOW_MASK));
    }
    if (kernel->local_bytes && is_called_by_another(module, kernel->name))
        npu_throw(out->scope, NPU_ERR_UNSUPPORTED,
                  "%s: kernel '%s' has local variables, so another kernel cannot call it; pass it "
                  "pointers to them instead",
                  module->source, kernel->name);
}

/* By its metadata, since clang 23 gives it no calling convention of its own. */
static bool defines_kernel(const char *line)
{
    return starts_with(line, "define ") && npu_llvm_after(line, " !kernel_arg_addr_space ") &&
           !npu_llvm_after(line, BODY_PREFIX);
}

static void add_kernel(npu_text *out, const npu_llvm_module *module, const char *line)
{
    const char *at = strchr(line, '@'), *rest;
    npu_signature kernel = {.name = npu_llvm_name(module, at)};
    npu_words declarations = npu_llvm_items(module, at + 1 + strlen(kernel.name), &rest);
    const char *attributes = npu_llvm_after(rest, " #");
    if (!attributes)
        npu_llvm_refuse(module, line);
    kernel.parameter_count = declarations.count;
    describe_parameters(&kernel, module, rest);
    place_local_variables(out, &kernel, module);
    write_entry(out, &kernel, module, &declarations, attributes);
    write_signature(out, &kernel);
}

/* The back end aborts on OpenCL's calling conventions. With `noalias`, which stands for `restrict`,
 * the optimizer would move accesses across barriers. Strings are left alone. */
static const char *without_opencl_words(npu_scope *scope, const char *ir)
{
    static const char *const words[] = {" spir_kernel", " spir_func", " noalias"};
    size_t word_count = NPU_COUNT(words) - !strstr(ir, "asm sideeffect");
    npu_text text = {.scope = scope};
    for (bool quoted = false; *ir;) {
        size_t length = strcspn(ir + 1, " \"\n") + 1;
        bool unwanted = false;
        for (size_t i = 0; i < word_count; i++)
            unwanted |= length == strlen(words[i]) && starts_with(ir, words[i]);
        quoted = *ir != '\n' && quoted != (*ir == '"');
        if (quoted || !unwanted)
            npu_text_append(&text, ir, length);
        ir += length;
    }
    return npu_text_string(&text);
}

const char *npu_opencl_adapt(const npu_llvm_module *module)
{
    npu_text text = {.scope = module->scope}, added = {.scope = module->scope};
    for (const char *line = module->text; *line; line = next_line(line)) {
        if (defines_kernel(line))
            add_kernel(&added, module, line);
        if (!is_local_variable(line))
            npu_text_append(&text, line, (size_t)(next_line(line) - line));
    }
    npu_text_put(&text, npu_text_string(&added));
    return without_opencl_words(module->scope, npu_text_string(&text));
}
