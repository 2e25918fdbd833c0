#include "compiler/backend/lane_memory.h"

#include "base/math.h"

enum { BF16_NAN = 0x7fc0 };

static const npu_register_source ITEM = {NPU_REG_ITEM, true};
static const npu_register_source SCRATCH = {NPU_LANE_SCRATCH, false};
static const npu_register_source SECOND = {NPU_LANE_SCRATCH + 1, false};

void npu_emit_on_lanes(npu_emitter *emitter, npu_insn insn, int source_count,
                       const npu_register_source *sources)
{
    uint8_t *fields[] = {&insn.rs1, &insn.rs2, &insn.rs3};
    insn.on_lanes = true;
    for (int i = 0; i < source_count && i < 3; i++) {
        *fields[i] = sources[i].reg;
        insn.scalar_sources |= sources[i].scalar ? NPU_SCALAR_RS1 << i : 0;
    }
    npu_emit(emitter, insn);
}

static void unary(npu_emitter *emitter, npu_op op, int rd, npu_register_source source, int32_t imm)
{
    npu_emit_on_lanes(emitter, (npu_insn){.op = op, .rd = rd, .imm = imm}, 1, &source);
}

static void binary(npu_emitter *emitter, npu_op op, int rd, npu_register_source a,
                   npu_register_source b)
{
    npu_emit_on_lanes(emitter, (npu_insn){.op = op, .rd = rd}, 2, (npu_register_source[]){a, b});
}

/* Uses the last spare register, since the value being stored may be in the first. */
static void update_scratch(npu_emitter *emitter, npu_op op, int64_t constant)
{
    npu_register_source spare = {NPU_REG_SPARE + 2, true};
    npu_emit_constant(emitter, spare.reg, (uint32_t)constant);
    binary(emitter, op, SCRATCH.reg, SCRATCH, spare);
}

static void store(npu_emitter *emitter, npu_op op, npu_register_source value, int32_t offset)
{
    npu_emit_on_lanes(emitter, (npu_insn){.op = op, .imm = offset}, 2,
                      (npu_register_source[]){ITEM, value});
}

static npu_op integer_load(npu_dtype type)
{
    bool is_signed = npu_dtype_min(type) < 0;
    switch (npu_dtype_bytes(type)) {
    case 1: return is_signed ? NPU_OP_LB : NPU_OP_LBU;
    case 2: return is_signed ? NPU_OP_LH : NPU_OP_LHU;
    default: return NPU_OP_LW;
    }
}

static npu_op integer_store(npu_dtype type)
{
    int bytes = npu_dtype_bytes(type);
    return bytes == 1 ? NPU_OP_SB : bytes == 2 ? NPU_OP_SH : NPU_OP_SW;
}

void npu_lane_load(npu_emitter *emitter, npu_dtype type, bool as_float, int rd, int32_t offset)
{
    if (!as_float) {
        unary(emitter, integer_load(type), rd, ITEM, offset);
    } else if (type == NPU_F32) {
        unary(emitter, NPU_OP_FLW, rd, ITEM, offset);
    } else if (npu_dtype_bytes(type) == 1) {
        unary(emitter, type == NPU_I8 ? NPU_OP_FLQ_B : NPU_OP_FLQ_BU, rd, ITEM, offset);
    } else if (type == NPU_F16) {
        unary(emitter, NPU_OP_FLH, SCRATCH.reg, ITEM, offset);
        unary(emitter, NPU_OP_FCVT_S_H, rd, SCRATCH, 0);
    } else if (type == NPU_BF16) {
        unary(emitter, NPU_OP_LHU, SCRATCH.reg, ITEM, offset);
        unary(emitter, NPU_OP_SLLI, SCRATCH.reg, SCRATCH, 16);
        unary(emitter, NPU_OP_FMV_W_X, rd, SCRATCH, 0);
    } else {
        unary(emitter, integer_load(type), SCRATCH.reg, ITEM, offset);
        unary(emitter, type == NPU_U32 ? NPU_OP_FCVT_S_WU : NPU_OP_FCVT_S_W, rd, SCRATCH, 0);
    }
}

/* Sets the scratch register to `bits` in the PEs whose value is a NaN. */
static void replace_nan(npu_emitter *emitter, npu_register_source value, int64_t bits)
{
    npu_register_source spare = {NPU_REG_SPARE + 2, true};
    npu_insn move = {
        .op = NPU_OP_ADDI, .rd = SCRATCH.reg, .predicate = SECOND.reg, .predicate_negated = true};
    binary(emitter, NPU_OP_FEQ_S, SECOND.reg, value, value);
    npu_emit_constant(emitter, spare.reg, (uint32_t)bits);
    npu_emit_on_lanes(emitter, move, 1, &spare);
}

static void round_to_bf16(npu_emitter *emitter, npu_register_source value)
{
    unary(emitter, NPU_OP_FMV_X_W, SCRATCH.reg, value, 0);
    unary(emitter, NPU_OP_SRLI, SECOND.reg, SCRATCH, 16);
    unary(emitter, NPU_OP_ANDI, SECOND.reg, SECOND, 1);
    binary(emitter, NPU_OP_ADD, SCRATCH.reg, SCRATCH, SECOND);
    update_scratch(emitter, NPU_OP_ADD, 0x7fff);
    unary(emitter, NPU_OP_SRLI, SCRATCH.reg, SCRATCH, 16);
    replace_nan(emitter, value, BF16_NAN);
}

/* Clamps before it adds the zero point, so that the sum cannot wrap. */
static void round_to_integer(npu_emitter *emitter, npu_dtype type, npu_register_source value,
                             int32_t zero)
{
    unary(emitter, type == NPU_U32 ? NPU_OP_FCVT_WU_S : NPU_OP_FCVT_W_S, SCRATCH.reg, value, 0);
    if (type != NPU_U32) {
        update_scratch(emitter, NPU_OP_MAX, npu_max(INT32_MIN, npu_dtype_min(type) - zero));
        update_scratch(emitter, NPU_OP_MIN, npu_min(INT32_MAX, npu_dtype_max(type) - zero));
    }
    if (zero)
        update_scratch(emitter, NPU_OP_ADD, zero);
    replace_nan(emitter, value, npu_dtype_min(type));
}

void npu_lane_store(npu_emitter *emitter, npu_dtype type, bool is_float, npu_register_source value,
                    int32_t zero, int32_t offset)
{
    if (!is_float) {
        store(emitter, integer_store(type), value, offset);
    } else if (type == NPU_F32) {
        store(emitter, NPU_OP_FSW, value, offset);
    } else if (type == NPU_I8 || type == NPU_U8) {
        store(emitter, type == NPU_I8 ? NPU_OP_FSQ_B : NPU_OP_FSQ_BU, value, offset);
    } else if (type == NPU_F16) {
        unary(emitter, NPU_OP_FCVT_H_S, SCRATCH.reg, value, 0);
        store(emitter, NPU_OP_FSH, SCRATCH, offset);
    } else {
        if (type == NPU_BF16)
            round_to_bf16(emitter, value);
        else
            round_to_integer(emitter, type, value, zero);
        store(emitter, integer_store(type), SCRATCH, offset);
    }
}
