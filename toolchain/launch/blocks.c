#include "toolchain/launch/blocks.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/math.h"
#include "compiler/backend/control_call.h"
#include "compiler/ir/convention.h"
#include "inputs/inputs.h"
#include "isa/abi.h"
#include "isa/table.h"
#include "object/executable.h"
#include "toolchain/launch/addresses.h"
#include "toolchain/launch/tiling.h"

#define TILING_BASE NPU_LAUNCH_DESCRIPTOR_BASE

static uint32_t read_block_count(npu_scope *scope, const char *text)
{
    double count = 0;
    const char *rest = npu_read_real(text, &count);
    if (!rest || *rest || count < 1 || count > INT32_MAX || count != floor(count))
        npu_throw(scope, NPU_ERR_INVALID, "found '%s'; expected a whole number from 1 to %d", text,
                  INT32_MAX);
    return (uint32_t)count;
}

static gpnpu_attribute read_attribute(npu_scope *scope, const char *text)
{
    char *value = npu_format(scope, "%s", text);
    const char *name = strsep(&value, "=");
    if (!value || !*name)
        npu_throw(scope, NPU_ERR_INVALID, "found '%s'; expected NAME=VALUE", text);
    return (gpnpu_attribute){name, value};
}

bool npu_blocks_set(npu_scope *scope, npu_block_settings *settings, const npu_signature *kernel,
                    const char *key, const char *value)
{
    enum { BLOCKS, TILING, OP_TYPE, ATTRIBUTE, KEYS };
    static const char *const keys[KEYS] = {"blocks", "tiling", "op_type", "attribute"};
    int found = 0;
    while (found < KEYS && !npu_same_name(key, keys[found]))
        found++;
    if (found == KEYS && kernel->on_control_core)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s runs on the control core, so it has no '%s'; expected blocks, tiling, "
                  "op_type or attribute",
                  kernel->name, key);
    if (found != KEYS && !kernel->on_control_core)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s runs on the PEs, so it has no '%s'; expected global, local or offset",
                  kernel->name, key);
    switch (found) {
    case BLOCKS: settings->count = read_block_count(scope, value); break;
    case TILING: settings->tiling_library = npu_format(scope, "%s", value); break;
    case OP_TYPE: settings->op_type = npu_format(scope, "%s", value); break;
    case ATTRIBUTE: NPU_PUSH(scope, &settings->attributes, read_attribute(scope, value)); break;
    default: break;
    }
    return found != KEYS;
}

static bool is_pointer_named(const npu_parameter *parameter, const char *name)
{
    return parameter->space == NPU_GLOBAL && strcmp(parameter->name, name) == 0;
}

size_t npu_blocks_argument_count(const npu_block_settings *settings, const npu_signature *kernel)
{
    size_t count = kernel->parameter_count;
    while (settings->tiling_library && count &&
           (is_pointer_named(&kernel->parameters[count - 1], "workspace") ||
            is_pointer_named(&kernel->parameters[count - 1], "tiling")))
        count--;
    return count;
}

static bool is_output(const npu_program *program, const npu_port *port)
{
    for (size_t i = 0; i < program->output_count; i++)
        if (program->outputs[i].address == port->address)
            return true;
    return false;
}

const npu_block_plan *npu_blocks_plan(npu_scope *scope, npu_block_plan plan,
                                      const npu_program *program)
{
    const npu_block_settings *settings = &plan.settings;
    if (settings->tiling_library && settings->count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the tiling function gives the block count; drop --blocks");
    if (!settings->tiling_library && (settings->op_type || settings->attributes.count))
        npu_throw(
            scope, NPU_ERR_INVALID,
            "--op-type and --attribute are for a tiling function; name its library with --tiling");
    gpnpu_tiling_tensor *inputs = NPU_NEW(scope, gpnpu_tiling_tensor, program->input_count);
    gpnpu_tiling_tensor *outputs = NPU_NEW(scope, gpnpu_tiling_tensor, program->input_count);
    plan.request =
        (gpnpu_tiling_request){.op_type = settings->op_type ? settings->op_type : plan.kernel->name,
                               .inputs = inputs,
                               .outputs = outputs,
                               .attributes = settings->attributes.items,
                               .attribute_count = settings->attributes.count};
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_port *port = &program->inputs[i];
        gpnpu_tiling_tensor tensor = {npu_tensor_view(port->name, port->type, &port->shape, NULL),
                                      "ND"};
        if (is_output(program, port))
            outputs[plan.request.output_count++] = tensor;
        else
            inputs[plan.request.input_count++] = tensor;
    }
    return npu_copy(scope, &plan, 1, sizeof plan);
}

static void add_tiling(npu_scope *scope, npu_program *program, const npu_block_plan *plan,
                       const gpnpu_tiling_result *tiling)
{
    if (tiling->workspace_bytes >
        (uint64_t)npu_max(0, (int64_t)NPU_STACK_BOTTOM - plan->free_address))
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: a workspace of %" PRIu64
                  " bytes does not fit beside the buffers in the control core's addresses",
                  plan->settings.tiling_library, tiling->workspace_bytes);
    program->workspace = plan->free_address;
    if (tiling->workspace_bytes)
        npu_program_add_segment(scope, program,
                                (npu_segment){NPU_SEGMENT_WRITABLE, program->workspace,
                                              tiling->workspace_bytes, NULL, 0});
    if (tiling->data_bytes)
        npu_program_add_segment(scope, program,
                                (npu_segment){NPU_SEGMENT_READ_ONLY, TILING_BASE,
                                              tiling->data_bytes, tiling->data,
                                              tiling->data_bytes});
    npu_program_info *info = &program->info;
    info->summary.max_temp_ext_bytes = tiling->workspace_bytes;
    info->model_hash = XXH3_64bits_withSeed(tiling->data, tiling->data_bytes, info->model_hash);
}

/* A small integer fills its word. */
static uint64_t argument_bits(const npu_block_plan *plan, size_t index)
{
    const npu_parameter *parameter = &plan->kernel->parameters[index];
    if (index >= npu_blocks_argument_count(&plan->settings, plan->kernel))
        return is_pointer_named(parameter, "workspace") ? plan->free_address : TILING_BASE;
    npu_dtype type = parameter->space == NPU_BY_VALUE ? parameter->type : NPU_U32;
    uint64_t bits = 0, sign = type == NPU_I8 ? 0x80 : type == NPU_I16 ? 0x8000 : 0;
    memcpy(&bits, plan->arguments + parameter->offset, parameter->size);
    return (bits ^ sign) - sign;
}

static void emit_arguments(npu_emitter *code, const npu_block_plan *plan)
{
    const npu_signature *placed = npu_ir_place_arguments(code->scope, plan->kernel);
    uint8_t *block = npu_alloc(code->scope, placed->block_bytes, 1);
    for (size_t i = 0; i < placed->parameter_count; i++) {
        const npu_parameter *parameter = &placed->parameters[i];
        memcpy(block + parameter->offset, &(uint64_t){argument_bits(plan, i)}, parameter->size);
        npu_emit_arguments(code, block, parameter->offset, parameter->size);
    }
}

/* Core c runs blocks c, c + cores and so on, of which there may be none. */
static void emit_loop(npu_emitter *code, const npu_program_info *info, const npu_block_plan *plan,
                      uint32_t block_count)
{
    int32_t frame = (int32_t)npu_round_up(plan->kernel->block_bytes, NPU_STACK_ALIGN);
    npu_emit(code, (npu_insn){NPU_OP_ADDI, .rd = NPU_SP, .rs1 = NPU_SP, .imm = -frame});
    npu_emit(code, (npu_insn){NPU_OP_CSRRS, .rd = NPU_BLOCK_INDEX, .imm = NPU_CSR_MHARTID});
    npu_emit_constant(code, NPU_BLOCK_COUNT, block_count);
    size_t test = code->code.count;
    npu_emit(code, (npu_insn){NPU_OP_BLTU, .rs1 = NPU_BLOCK_INDEX, .rs2 = NPU_BLOCK_COUNT,
                              .imm = 4 * (1 + NPU_EXIT_WORDS)});
    npu_emit_exit(code);
    npu_emit_constant(code, NPU_T0, (uint32_t)info->region_count - 1);
    npu_emit(code, (npu_insn){NPU_OP_REGION, .rs1 = NPU_T0});
    emit_arguments(code, plan);
    npu_emit_block_call(code, plan->kernel->entry, (int32_t)info->hw.structure.num_cores);
    npu_emit(code, (npu_insn){NPU_OP_JAL, .imm = -4 * (int32_t)(code->code.count - test)});
}

void npu_blocks_fit(npu_scope *scope, npu_emitter *code, npu_program *program,
                    const npu_block_plan *plan)
{
    npu_program_info *info = &program->info;
    uint32_t block_count = plan->settings.count ? plan->settings.count : 1;
    if (plan->settings.tiling_library) {
        const gpnpu_tiling_result *tiling = npu_tiling_call(scope, plan->settings.tiling_library,
                                                            plan->request, &info->hw.structure);
        add_tiling(scope, program, plan, tiling);
        block_count = tiling->block_count;
    }
    info->model_hash = XXH3_64bits_withSeed(&block_count, sizeof block_count, info->model_hash);
    emit_loop(code, info, plan, block_count);
}
