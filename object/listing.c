#include "object/listing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/math.h"
#include "base/text.h"
#include "hw/hw_settings.h"
#include "isa/descriptor_text.h"
#include "isa/disassemble.h"
#include "isa/encoding.h"
#include "isa/table.h"

/* What the jumps that land on a word mean for the constants known there. */
typedef struct {
    uint32_t loop_writes;  /* the registers written between here and a jump back to here */
    uint32_t skipped_from; /* 0, or the position of the first jump forward to here */
} landing;

/* A pass over one code segment. A position is an instruction's word index + 1. */
typedef struct {
    FILE *out;
    const npu_program *program;
    const npu_segment *segment;
    size_t word_count;
    landing *landings;
    uint32_t written_at[NPU_FIRST_FLOAT];
    uint32_t known; /* a bit for each x register that holds a known constant */
    uint32_t values[NPU_FIRST_FLOAT];
} pass;

void npu_listing_name(FILE *out, const char *name)
{
    char printable[NPU_PRINTABLE_BYTES];
    while (name && *name) {
        name += npu_printable_character(printable, name);
        fputs(printable, out);
    }
}

static void print_ports(FILE *out, const char *role, const npu_port *ports, size_t count)
{
    for (const npu_port *port = ports; count--; port++) {
        fprintf(out, "# %-8s 0x%012" PRIx64 " %s[", role, port->address,
                npu_dtype_name(port->type));
        for (int d = 0; d < port->shape.rank; d++)
            fprintf(out, "%s%" PRId64, d ? "x" : "", port->shape.dims[d]);
        fputs("] ", out);
        if (port->coding.scale > 0)
            fprintf(out, "as %s in steps of %.9g from %d: ", npu_dtype_name(port->device_type),
                    port->coding.scale, port->coding.zero);
        npu_listing_name(out, port->name);
        fputc('\n', out);
    }
}

static void print_header(FILE *out, const npu_program *program)
{
    static const char *const kinds[] = {"code", "read-only", "writable", "weights"};
    fputs("# model    ", out);
    npu_listing_name(out, program->info.model_name);
    fprintf(out, "\n# hardware %s\n# prefetch %s\n# entry    0x%08x\n",
            npu_hw_label(&program->info.hw).text, program->prefetch ? "on" : "off", program->entry);
    print_ports(out, "input", program->inputs, program->input_count);
    print_ports(out, "output", program->outputs, program->output_count);
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        fprintf(out, "# segment  0x%012" PRIx64 " %-9s %" PRIu64 " bytes\n", segment->address,
                kinds[segment->kind], segment->size);
    }
}

/* Copies up to `most` of the segment's given words from `offset` on, and returns how many. */
static size_t copy_words(uint32_t *words, size_t most, const npu_segment *segment, uint64_t offset)
{
    if (!segment->data || offset >= segment->data_size)
        return 0;
    size_t count = (size_t)npu_min((int64_t)most, (int64_t)((segment->data_size - offset) / 4));
    memcpy(words, (const uint8_t *)segment->data + offset, count * 4);
    return count;
}

static uint32_t written_since(const pass *p, size_t position)
{
    uint32_t registers = 0;
    for (int r = 1; r < NPU_FIRST_FLOAT; r++)
        registers |= (uint32_t)(p->written_at[r] >= position) << r;
    return registers;
}

/* The control core's x register that the instruction writes, or 0. */
static unsigned written_register(const npu_insn *insn)
{
    return !insn->on_lanes && npu_op_table[insn->op].registers & NPU_XD ? insn->rd : 0;
}

static void note_jump(pass *p, const npu_insn *insn, size_t index)
{
    size_t target = index + (size_t)(insn->imm / 4);
    if (npu_op_table[insn->op].op_class != NPU_CLASS_BRANCH || insn->op == NPU_OP_JALR ||
        target >= p->word_count)
        return;
    landing *at = &p->landings[target];
    if (target <= index)
        at->loop_writes |= written_since(p, target + 1);
    else if (!at->skipped_from)
        at->skipped_from = (uint32_t)index + 1;
}

static void follow_constants(pass *p, const npu_insn *insn)
{
    unsigned rd = written_register(insn);
    bool adds = insn->op == NPU_OP_LUI || insn->op == NPU_OP_ADDI;
    uint32_t known = adds && p->known >> insn->rs1 & 1;
    if (rd) {
        p->values[rd] = p->values[insn->rs1] + (uint32_t)insn->imm;
        p->known = (p->known & ~(1U << rd)) | known << rd;
    }
    if (insn->op == NPU_OP_JAL || insn->op == NPU_OP_JALR)
        p->known = 1;
}

static void print_descriptor(const pass *p, npu_op op, uint32_t address)
{
    for (size_t i = 0; i < p->program->segment_count; i++) {
        const npu_segment *segment = &p->program->segments[i];
        if (segment->address > address)
            return;
        uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
        size_t count = copy_words(words, NPU_COUNT(words), segment, address - segment->address);
        if (count && segment->kind != NPU_SEGMENT_WRITABLE)
            npu_descriptor_print(p->out, op, words, count, &p->program->info.hw.structure);
    }
}

static void print_instruction(pass *p, const npu_insn *insn, size_t index, const uint32_t *words)
{
    const landing *at = &p->landings[index];
    p->known &= ~(at->loop_writes | (at->skipped_from ? written_since(p, at->skipped_from) : 0));
    const npu_program_info *info = &p->program->info;
    bool known = p->known >> insn->rs1 & 1;
    uint32_t value = p->values[insn->rs1];
    if (insn->op == NPU_OP_REGION && known && value < info->region_count) {
        fprintf(p->out, "\n# region %u: ", value);
        npu_listing_name(p->out, info->regions[value].name);
        fputc('\n', p->out);
    }
    fprintf(p->out, "    %-44s # %08" PRIx64 ": %08x", npu_disassemble(insn).text,
            p->segment->address + index * 4, words[0]);
    if (insn->on_lanes)
        fprintf(p->out, " %08x", words[1]);
    fputc('\n', p->out);
    if (known && npu_op_table[insn->op].registers & NPU_X3)
        print_descriptor(p, insn->op, value);
    follow_constants(p, insn);
}

static void scan(pass *p, bool print)
{
    memset(p->written_at, 0, sizeof p->written_at);
    for (size_t index = 0; index < p->word_count && !ferror(p->out);) {
        uint32_t words[2] = {0};
        npu_insn insn;
        size_t length = npu_insn_decode(&insn, words, copy_words(words, 2, p->segment, index * 4));
        if (length == 0) {
            if (print)
                fprintf(p->out, "    .word 0x%08x\n", words[0]);
            index++;
            continue;
        }
        if (print)
            print_instruction(p, &insn, index, words);
        else
            note_jump(p, &insn, index);
        p->written_at[written_register(&insn)] = (uint32_t)index + 1;
        index += length;
    }
}

static npu_status print_code(FILE *out, const npu_program *program, const npu_segment *segment,
                             npu_error *err)
{
    pass p = {.out = out, .program = program, .segment = segment, .known = 1};
    p.word_count = segment->data_size / 4;
    p.landings = calloc(p.word_count + 1, sizeof *p.landings);
    if (!p.landings)
        return npu_fail_memory(err);
    fputs("\n    .text\n", out);
    scan(&p, false);
    scan(&p, true);
    free(p.landings);
    return NPU_OK;
}

npu_status npu_listing_write(FILE *out, const npu_program *program, npu_error *err)
{
    print_header(out, program);
    for (size_t i = 0; i < program->segment_count; i++)
        if (program->segments[i].kind == NPU_SEGMENT_CODE)
            NPU_TRY(print_code(out, program, &program->segments[i], err));
    if (fflush(out) != 0 || ferror(out))
        return npu_fail(err, NPU_ERR_HOST, "cannot write the listing: %s", strerror(errno));
    return NPU_OK;
}
