/* An ELF file, as each command reads it: a compiled model is listed, run and planned again, and any
 * other file is listed, run and launched. */
#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "object/elf.h"
#include "object/elf_layout.h"
#include "object/object.h"
#include "runtime/program.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

enum { MOST_COMPUTED_BYTES = 1 << 20, IR_GROWTH = 64 };

static void reseal(uint8_t *data, size_t size)
{
    Elf32_Ehdr header;
    if (size < sizeof header)
        return;
    memcpy(&header, data, sizeof header);
    uint64_t image_bytes = header.e_shoff + (uint64_t)header.e_shnum * sizeof(Elf32_Shdr);
    if (image_bytes + NPU_ELF_CHECKSUM_BYTES > size)
        return;
    uint64_t checksum = XXH3_64bits(data, image_bytes);
    memcpy(data + image_bytes, &checksum, sizeof checksum);
}

/* Puts a varint of any magnitude in the place of one byte. */
static size_t widen_a_number(uint8_t *bytes, size_t size, unsigned seed)
{
    uint8_t *at = bytes + seed / 64 % size;
    size_t added = seed % 8 + 1;
    memmove(at + added, at, size - (size_t)(at - bytes));
    memset(at, seed & 8 ? 0x80 : 0xfe, added);
    return size + added;
}

/* Writes the model again, so that its IR may change in length. Gives 0 if it is no model. */
static size_t mutate_ir(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    npu_arena arena = {0};
    npu_error err;
    npu_program program;
    ssize_t written = 0;
    if (npu_elf_read(&program, data, size, &arena, &err) == NPU_OK && program.ir) {
        size_t room = program.ir_size + IR_GROWTH;
        uint8_t *ir = memcpy(npu_arena_alloc(&arena, room, 1), program.ir, program.ir_size);
        program.ir_size = seed % 4 ? LLVMFuzzerMutate(ir, program.ir_size, room)
                                   : widen_a_number(ir, program.ir_size, seed / 4);
        program.ir = ir;
        fuzz_file file = fuzz_file_of(data, 0);
        if (npu_elf_write(file.descriptor, &program, &err) == NPU_OK)
            written = pread(file.descriptor, data, capacity, 0);
        close(file.descriptor);
    }
    npu_arena_free(&arena);
    return written > 0 ? (size_t)written : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    size_t rewritten = seed % 2 ? mutate_ir(data, size, capacity, seed / 2) : 0;
    if (rewritten)
        return rewritten;
    size = LLVMFuzzerMutate(data, size, capacity);
    reseal(data, size);
    return size;
}

/* The first poll comes with the first events, and the second 20 ms later. */
static int stop_at_second_poll(void *polls)
{
    return ++*(int *)polls > 1;
}

static bool is_small(const npu_program *program)
{
    double bytes = 0;
    for (size_t i = 0; i < program->segment_count; i++)
        if (program->segments[i].address < NPU_STACK_BOTTOM ||
            program->segments[i].address > NPU_STACK_TOP)
            bytes += (double)program->segments[i].size;
    return bytes <= MOST_COMPUTED_BYTES;
}

static void run(gpnpu_program *program, const char *timing_only)
{
    gpnpu_options *options;
    gpnpu_run *result = NULL;
    int polls = 0;
    if (gpnpu_options_create(&options, NULL) != GPNPU_OK)
        abort();
    gpnpu_options_set(options, "timing_only", timing_only, NULL);
    gpnpu_options_set(options, "region_max_cycles", "20000", NULL);
    gpnpu_options_set_interrupt(options, stop_at_second_poll, &polls);
    char *report = NULL;
    if (gpnpu_program_run(&result, program, NULL, options, NULL) == GPNPU_OK)
        gpnpu_report(&report, (const gpnpu_run *[]){result}, 1, GPNPU_TEXT, 0, NULL);
    gpnpu_text_free(report);
    gpnpu_run_free(result);
    gpnpu_options_free(options);
}

static void compile_and_run(const gpnpu_model *model, const gpnpu_hw *hw, bool timing_only)
{
    gpnpu_program *program;
    if (gpnpu_compile(&program, model, hw, NULL, NULL, NULL) != GPNPU_OK)
        return;
    if (hw)
        gpnpu_program_write(program, GPNPU_EMIT_IR, "/dev/null", NULL);
    if (is_small(&program->timed))
        run(program, timing_only ? "true" : "false");
    gpnpu_program_free(program);
}

static gpnpu_hw *other_hardware(uint64_t choice)
{
    gpnpu_hw *hw;
    if (gpnpu_hw_create(&hw, NULL) != GPNPU_OK)
        abort();
    gpnpu_hw_set(hw, "array_size", choice & 1 ? "8" : "16", NULL);
    gpnpu_hw_set(hw, "lrm_size", choice & 2 ? "1kB" : "4kB", NULL);
    gpnpu_hw_set(hw, "num_cores", choice & 12 ? "1" : "3", NULL);
    gpnpu_hw_set(hw, "ocm_size", "256kB", NULL);
    return hw;
}

static void launch_kernel(const gpnpu_module *module, const char *name)
{
    static const char *const arguments[] = {"zeros:16", "local:64", "2", "1,2", "1,2,3,4"};
    gpnpu_launch *launch;
    if (gpnpu_launch_create(&launch, module, name, NULL) != GPNPU_OK)
        return;
    gpnpu_parameter parameter;
    for (size_t i = 0; gpnpu_launch_parameter(&parameter, launch, i); i++)
        for (size_t a = 0; a < NPU_COUNT(arguments); a++)
            if (gpnpu_launch_add_text(launch, arguments[a], NULL) == GPNPU_OK)
                break;
    unsigned units;
    gpnpu_launch_units(&units, launch, NULL);
    gpnpu_launch_set(launch, "global", "4", NULL);
    gpnpu_model *model;
    if (gpnpu_launch_model(&model, launch, NULL) == GPNPU_OK)
        compile_and_run(model, NULL, false);
    gpnpu_model_free(model);
    gpnpu_launch_free(launch);
}

static void launch_kernels(const char *path)
{
    gpnpu_module *module;
    if (gpnpu_module_open(&module, path, NULL, NULL, 0, NULL, NULL) != GPNPU_OK)
        return;
    for (size_t i = 0; i < 2 && gpnpu_module_kernel(module, i); i++)
        launch_kernel(module, gpnpu_module_kernel(module, i));
    gpnpu_module_free(module);
}

/* An object file would go to the linker. */
static bool is_executable(const uint8_t *data, size_t size)
{
    return size >= sizeof(Elf32_Ehdr) && data[offsetof(Elf32_Ehdr, e_type)] == ET_EXEC;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!npu_is_elf(data, size))
        return 0;
    /* Each input gets a part of the work, which keeps the rate up. */
    uint64_t choice = XXH3_64bits(data, size);
    fuzz_file file = fuzz_file_of(data, size);
    if (choice % 4 == 0)
        gpnpu_disassemble(file.path, "/dev/null", NULL);
    gpnpu_model *model;
    bool opened = gpnpu_model_open_compiled(&model, file.path, NULL) == GPNPU_OK;
    if (opened && (model->stand_alone || choice & 4))
        compile_and_run(model, NULL, choice & 8);
    if (opened && !model->stand_alone) {
        gpnpu_hw *hw = other_hardware(choice >> 4);
        compile_and_run(model, hw, choice & 8);
        gpnpu_hw_free(hw);
    } else if (is_executable(data, size)) {
        launch_kernels(file.path);
    }
    gpnpu_model_free(model);
    close(file.descriptor);
    return 0;
}
