#include "toolchain/launch/plan.h"

#include <inttypes.h>

#include "base/math.h"
#include "isa/abi.h"
#include "isa/descriptor_check.h"
#include "isa/descriptor_codec.h"
#include "isa/table.h"
#include "object/executable.h"
#include "object/lookup.h"
#include "prof/report/kernel_profile.h"
#include "toolchain/launch/addresses.h"

static void check_fits(npu_scope *scope, const npu_launch_descriptor *launch,
                       const npu_structure *structure, const char *name)
{
    const uint32_t *local = launch->local_size;
    double items = (double)local[0] * local[1] * local[2];
    if (items > (double)npu_pe_count(structure))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: a work-group of %.0f work-items is larger than the array, which has "
                  "%" PRId64 " PEs; use a smaller local size, or a larger array",
                  name, items, npu_pe_count(structure));
    if (launch->local_bytes > structure->ocm_bytes)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: a work-group's local memory, %s, is larger than the OCM, %s", name,
                  npu_bytes_text(launch->local_bytes).text,
                  npu_bytes_text((double)structure->ocm_bytes).text);
    const char *problem = npu_launch_check(launch, structure);
    if (problem)
        npu_throw(scope, NPU_ERR_INVALID, "%s: %s", name, problem);
}

/* Each core launches `share` work-groups, after those of the cores before it. */
static void emit_launch(npu_emitter *code, const npu_program *program, uint32_t share)
{
    npu_emit(code, (npu_insn){NPU_OP_CSRRS, .rd = NPU_A1, .imm = NPU_CSR_MHARTID});
    npu_emit_constant(code, NPU_A2, share);
    npu_emit(code, (npu_insn){NPU_OP_MUL, .rd = NPU_A1, .rs1 = NPU_A1, .rs2 = NPU_A2});
    npu_emit_constant(code, NPU_A0, NPU_LAUNCH_DESCRIPTOR_BASE);
    npu_emit_constant(code, NPU_A7, (uint32_t)program->info.region_count - 1);
    npu_emit(code, (npu_insn){NPU_OP_REGION, .rs1 = NPU_A7});
    npu_emit(code, (npu_insn){NPU_OP_LAUNCH, .rs1 = NPU_A0, .rs2 = NPU_A1, .rs3 = NPU_A2});
    npu_emit_exit(code);
}

static void fit_range(npu_scope *scope, npu_emitter *code, npu_program *program,
                      const npu_launch_plan *plan)
{
    npu_program_info *info = &program->info;
    const npu_structure *structure = &info->hw.structure;
    npu_launch_descriptor launch = plan->descriptor;
    launch.ocm_bytes = (uint32_t)structure->ocm_bytes;
    npu_launch_choose_local_size(&launch, npu_pe_count(structure));
    check_fits(scope, &launch, structure, info->model_name);

    int64_t groups = 1, per_wave = npu_pe_count(structure);
    for (int d = 0; d < NPU_RANGE_DIMS; d++) {
        groups *= launch.global_size[d] / launch.local_size[d];
        per_wave /= launch.local_size[d];
    }
    int64_t share = npu_ceil_div(groups, structure->num_cores);
    if (launch.local_bytes)
        info->summary.max_ocm_bytes =
            launch.local_bytes *
            (uint64_t)npu_min(npu_min(share, per_wave), launch.ocm_bytes / launch.local_bytes);

    uint32_t *words = NPU_NEW(scope, uint32_t, NPU_DESCRIPTOR_MAX_WORDS);
    uint64_t bytes = npu_launch_encode(words, &launch) * sizeof *words;
    npu_program_add_segment(
        scope, program,
        (npu_segment){NPU_SEGMENT_READ_ONLY, NPU_LAUNCH_DESCRIPTOR_BASE, bytes, words, bytes});
    emit_launch(code, program, (uint32_t)share);
}

void npu_launch_fit(npu_scope *scope, npu_program *program, const npu_launch_plan *plan)
{
    npu_emitter starter = {.scope = scope, .structure = &program->info.hw.structure};
    if (plan->blocks)
        npu_blocks_fit(scope, &starter, program, plan->blocks);
    else
        fit_range(scope, &starter, program, plan);
    uint64_t bytes = starter.code.count * sizeof *starter.code.items;
    npu_program_add_segment(
        scope, program,
        (npu_segment){NPU_SEGMENT_CODE, NPU_STARTER_BASE, bytes, starter.code.items, bytes});
    program->entry = NPU_STARTER_BASE;
}

void npu_record_launches(npu_scope *scope, npu_record *record, const npu_program *program,
                         const npu_profile *profile)
{
    npu_line_record *lines = NPU_NEW(scope, npu_line_record, profile->site_count);
    for (size_t i = 0; i < profile->site_count; i++) {
        const npu_site *site = &profile->sites[i];
        const npu_symbol *symbol = npu_program_symbol_at(program, site->pc);
        const npu_source_line *line = npu_program_line_at(program, site->pc);
        /* A function without lines may follow one that has them. */
        bool placed =
            line && line->line && line->file && (!symbol || line->address >= symbol->address);
        lines[i] = (npu_line_record){symbol ? symbol->name : "", placed ? line->file : "",
                                     placed ? line->line : 0, site->counts};
    }
    npu_record_set_lines(scope, record, lines, profile->site_count);
    record->compile.max_lrm_bytes =
        (uint64_t)npu_max((int64_t)record->compile.max_lrm_bytes, (int64_t)profile->stack_bytes);
}
