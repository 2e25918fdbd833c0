/* The instruction table against LLVM, and the control core against QEMU. */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/math.h"
#include "isa/disassemble.h"
#include "isa/encoding.h"
#include "object/elf.h"
#include "sim/arithmetic/operations.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { SKIPPED = 77, TRIPLES = 3000 };
#define FEATURES "--mattr=+m,+a,+f,+zfh,+zbb"

typedef struct {
    char path[32];
    int fd;
} scratch_file;

static scratch_file scratch(void)
{
    scratch_file file = {.path = "oracle-XXXXXX"};
    file.fd = mkostemp(file.path, O_CLOEXEC);
    ck_assert_int_ge(file.fd, 0);
    return file;
}

static bool succeeds(const char *const *arguments, const char *output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY, 0);
    pid_t child = 0;
    int status = -1;
    if (posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

/* Runs a tool on `input`, removes that, and returns the tool's output with a zero after it. */
static npu_bytes output_of(const char *const *arguments, scratch_file *input, npu_arena *arena)
{
    scratch_file output = scratch();
    fchmod(input->fd, 0700);
    close(input->fd);
    bool succeeded = succeeds(arguments, output.path);
    lseek(output.fd, 0, SEEK_END);
    ck_assert_int_eq(write(output.fd, "", 1), 1);
    npu_bytes bytes;
    npu_error err;
    ck_assert_int_eq(npu_file_map(&bytes, output.path, arena, &err), NPU_OK);
    close(output.fd);
    unlink(output.path);
    unlink(input->path);
    ck_assert_msg(succeeded, "%s failed", arguments[0]);
    bytes.size--;
    return bytes;
}

static scratch_file elf_of(guest *g)
{
    scratch_file file = scratch();
    ck_assert_int_eq(npu_elf_write(file.fd, guest_program(g), &g->err), NPU_OK);
    return file;
}

static bool is_standard(npu_op op)
{
    return npu_op_table[op].place & NPU_PLACE_CORE && npu_op_table[op].op_class != NPU_CLASS_ARRAY;
}

static void emit_standard_instructions(guest *g)
{
    uint64_t seed = 1;
    for (npu_op op = 0; op < NPU_OPS; op++)
        for (int i = 0; is_standard(op) && i < 20; i++) {
            npu_insn insn = guest_random_insn(op, false, &seed);
            /* LLVM 14 has no spelling for these variants. */
            insn.rounding = op == NPU_OP_FCVT_S_H ? NPU_RNE : insn.rounding;
            insn.imm |= op == NPU_OP_FENCE ? 0x11 << i % 4 : 0;
            guest_emit(g, insn);
        }
}

START_TEST(llvm_assembles_our_text_to_our_words)
{
    guest *g = guest_new(4);
    emit_standard_instructions(g);
    scratch_file source = scratch();
    for (size_t i = 0; i < g->size; i++) {
        npu_insn insn;
        npu_insn_decode(&insn, &g->code[i], 1);
        dprintf(source.fd, "%s\n", npu_disassemble(&insn).text);
    }
    npu_arena arena = {0};
    const char *assemble[] = {"llvm-mc",        "--triple=riscv32", FEATURES,
                              "--filetype=obj", source.path,        NULL};
    npu_bytes object = output_of(assemble, &source, &arena);
    ck_assert_ptr_nonnull(memmem(object.data, object.size, g->code, g->size * 4));
    npu_arena_free(&arena);
    guest_free(g);
}
END_TEST

START_TEST(llvm_objdump_reads_our_elf_and_finds_our_mnemonics)
{
    guest *g = guest_new(4);
    emit_standard_instructions(g);
    scratch_file elf = elf_of(g);
    npu_arena arena = {0};
    const char *dump[] = {"llvm-objdump",       "-d",     FEATURES, "-Mno-aliases",
                          "--no-show-raw-insn", elf.path, NULL};
    const char *text = (const char *)output_of(dump, &elf, &arena).data;
    for (size_t i = 0; i < g->size; i++) {
        char label[16];
        snprintf(label, sizeof label, " %zx:", NPU_TEXT_BASE + i * 4);
        text = strstr(text, label);
        ck_assert_ptr_nonnull(text);
        text += strcspn(text, "\t") + 1;
        npu_insn insn;
        npu_insn_decode(&insn, &g->code[i], 1);
        npu_insn_text ours = npu_disassemble(&insn);
        size_t length = strcspn(ours.text, " ");
        ck_assert_msg(strcspn(text, "\t\n") == length && strncmp(text, ours.text, length) == 0,
                      "%s is %.20s to LLVM", ours.text, text);
    }
    npu_arena_free(&arena);
    guest_free(g);
}
END_TEST

/* Ends the program, runs it in QEMU, and returns the first word of data that is not ours. */
static size_t first_difference(guest *g, const uint32_t *ours, size_t words)
{
    guest_set(g, 10, STDOUT_FILENO);
    guest_set(g, 11, GUEST_DATA);
    guest_set(g, 12, (uint32_t)words * 4);
    guest_set(g, 17, 64);
    EMIT(g, ECALL, .imm = 0);
    guest_exit(g, 0);
    scratch_file elf = elf_of(g);
    npu_arena arena = {0};
    const char *emulate[] = {"qemu-riscv32", "-cpu", "rv32,Zfh=true", elf.path, NULL};
    npu_bytes theirs = output_of(emulate, &elf, &arena);
    ck_assert_uint_eq(theirs.size, words * 4);
    size_t same = 0;
    while (same < words && ours[same] == ((const uint32_t *)theirs.data)[same])
        same++;
    npu_arena_free(&arena);
    return same;
}

static size_t first_difference_from_qemu(guest *g, size_t words)
{
    size_t body = g->size;
    guest_exit(g, 0);
    const uint32_t *ours = guest_results(g);
    g->size = body;
    return first_difference(g, ours, words);
}

START_TEST(every_computation_gives_qemus_result_and_flags)
{
    guest *g = guest_new(4);
    guest_random_operands(g->constants, TRIPLES, 2);
    guest_set(g, 10, GUEST_DATA);
    static npu_insn tried[NPU_OPS * 5];
    size_t count = 0;
    uint64_t seed = 3;
    for (npu_insn insn = {0}; guest_next_computation(&insn, &seed); tried[count++] = insn)
        guest_apply(g, insn, TRIPLES);
    size_t at = first_difference_from_qemu(g, count * TRIPLES * 2);
    const uint32_t *operands = &g->constants[at / 2 % TRIPLES * 3];
    ck_assert_msg(at == count * TRIPLES * 2, "the %s of %s on %08x %08x %08x",
                  at % 2 ? "flags" : "result", npu_disassemble(&tried[at / 2 / TRIPLES]).text,
                  operands[0], operands[1], operands[2]);
    guest_free(g);
}
END_TEST

enum { BASE = 31, LOG = 30, SANDBOX_BYTES = 64, STEPS = 3000 };

static void aim_memory_access(guest *g, npu_insn *insn, uint64_t *seed)
{
    insn->rs1 = BASE;
    if (npu_op_table[insn->op].immediate != NPU_IMM_ORDER)
        insn->imm = insn->imm % (SANDBOX_BYTES / 2 - 3);
    if (insn->op == NPU_OP_SC_W && guest_random(seed) % 2)
        EMIT(g, LR_W, .rs1 = BASE);
}

static void emit_logged(guest *g, npu_insn insn)
{
    guest_emit(g, insn);
    guest_emit(g,
               (npu_insn){.op = npu_op_table[insn.op].registers & NPU_FD ? NPU_OP_FSW : NPU_OP_SW,
                          .rs1 = LOG,
                          .rs2 = insn.rd ? insn.rd : LOG});
    EMIT(g, ADDI, .rd = LOG, .rs1 = LOG, .imm = 4);
    if (insn.op ==
        NPU_OP_LR_W) /* a reservation may be lost at any time, so none is left standing */
        EMIT(g, SC_W, .rs1 = BASE, .rs2 = insn.rs2);
}

/* A jump skips the instruction after it, so the log shows whether it was taken. */
static void emit_random_step(guest *g, npu_op op, uint64_t *seed)
{
    const npu_op_info *info = &npu_op_table[op];
    npu_insn insn = guest_random_insn(op, false, seed);
    insn.rd %= LOG;
    if (info->op_class == NPU_CLASS_MEMORY)
        aim_memory_access(g, &insn, seed);
    if (info->op_class == NPU_CLASS_BRANCH)
        insn.imm = op == NPU_OP_JALR ? 12 + (insn.imm & 1) : 8;
    if (op == NPU_OP_JALR)
        EMIT(g, AUIPC, .rd = insn.rs1 = 1);
    if (info->immediate == NPU_IMM_CSR)
        insn.imm = NPU_CSR_FFLAGS + insn.imm % 3;
    emit_logged(g, insn);
    if (info->immediate == NPU_IMM_CSR)
        EMIT(g, CSRRWI, .rd = 2, .rs1 = guest_random(seed) % 5, .imm = NPU_CSR_FRM);
}

static void refresh_registers(guest *g, uint64_t *seed)
{
    for (uint8_t r = 0; r < 32; r++) {
        guest_set(g, r < LOG && r ? r : 1, g->constants[guest_random(seed) % TRIPLES]);
        EMIT(g, FMV_W_X, .rd = r, .rs1 = r < LOG && r ? r : 1);
    }
}

START_TEST(random_programs_leave_qemus_memory)
{
    for (uint64_t program = 0; program < 8; program++) {
        uint64_t seed = program;
        guest *g = guest_new(4);
        guest_random_operands(g->constants, TRIPLES, seed);
        guest_set(g, BASE, GUEST_DATA + SANDBOX_BYTES / 2);
        guest_set(g, LOG, GUEST_DATA + SANDBOX_BYTES);
        for (int step = 0; step < STEPS; step++) {
            if (step % 50 == 0)
                refresh_registers(g, &seed);
            npu_op op = guest_random(&seed) % NPU_OPS;
            if (is_standard(op) && op != NPU_OP_ECALL && op != NPU_OP_EBREAK)
                emit_random_step(g, op, &seed);
        }
        size_t words = SANDBOX_BYTES / 4 + STEPS;
        size_t at = first_difference_from_qemu(g, words);
        ck_assert_msg(at == words, "seed %d differs at word %zu", (int)program, at);
        guest_free(g);
    }
}
END_TEST

/* A work-item's registers below FIRST_FREE are its stack, its link registers and its operands. */
enum { OPERANDS = 3, FIRST_FREE = 6, ITEMS = 150, ITEM_STEPS = 1500, ITEM_BYTES = 8192 };

static uint8_t free_register(uint8_t number)
{
    return FIRST_FREE + number % (LOG - FIRST_FREE);
}

/* Work-items have different values, so they diverge at a branch. */
static void emit_item_step(guest *g, npu_op op, uint64_t *seed)
{
    const npu_op_info *info = &npu_op_table[op];
    npu_insn insn = guest_random_insn(op, false, seed);
    insn.rd = info->registers & NPU_XD ? free_register(insn.rd) : insn.rd;
    insn.rs1 = info->registers & NPU_X1 ? free_register(insn.rs1) : insn.rs1;
    insn.rs2 = info->registers & NPU_X2 ? free_register(insn.rs2) : insn.rs2;
    if (info->op_class == NPU_CLASS_MEMORY)
        aim_memory_access(g, &insn, seed);
    if (info->op_class == NPU_CLASS_MEMORY && info->immediate != NPU_IMM_ORDER)
        insn.imm &= -(int32_t)npu_access_bytes(op);
    if (info->op_class == NPU_CLASS_BRANCH)
        insn.imm = op == NPU_OP_JALR ? 12 : 8;
    if (op == NPU_OP_JALR) { /* to either of the next two instructions */
        EMIT(g, ANDI, .rd = 4, .rs1 = insn.rs1, .imm = 5);
        EMIT(g, AUIPC, .rd = insn.rs1);
        EMIT(g, ADD, .rd = insn.rs1, .rs1 = insn.rs1, .rs2 = 4);
    }
    emit_logged(g, insn);
}

/* A function of x4, the work-item's number. The caller sets BASE. */
static void emit_item(guest *g, uint64_t *seed)
{
    EMIT(g, SLLI, .rd = OPERANDS, .rs1 = 4, .imm = 2);
    guest_set(g, 4, NPU_DESCRIPTOR_BASE + 2048);
    EMIT(g, ADD, .rd = OPERANDS, .rs1 = OPERANDS, .rs2 = 4);
    for (int offset = -SANDBOX_BYTES / 2; offset < SANDBOX_BYTES / 2; offset += 4)
        EMIT(g, SW, .rs1 = BASE, .rs2 = OPERANDS, .imm = offset);
    for (int step = 0; step < ITEM_STEPS; step++) {
        for (uint8_t r = 0; r < 32 && step % 50 == 0; r++) {
            int32_t offset = 4 * (int32_t)(guest_random(seed) % 1024) - 2048;
            EMIT(g, LW, .rd = free_register(r), .rs1 = OPERANDS, .imm = offset);
            EMIT(g, FMV_W_X, .rd = r, .rs1 = free_register(r));
        }
        npu_op op = guest_random(seed) % NPU_OPS;
        if (is_standard(op) && npu_op_table[op].op_class != NPU_CLASS_SYSTEM)
            emit_item_step(g, op, seed);
    }
    EMIT(g, JALR, .rs1 = 1);
}

/* From x4. */
static void emit_item_addresses(guest *g)
{
    EMIT(g, SLLI, .rd = LOG, .rs1 = 4, .imm = npu_log2(ITEM_BYTES));
    guest_set(g, BASE, GUEST_DATA);
    EMIT(g, ADD, .rd = LOG, .rs1 = LOG, .rs2 = BASE);
    guest_set(g, BASE, GUEST_DATA + ITEMS * ITEM_BYTES + SANDBOX_BYTES / 2);
    EMIT(g, SLLI, .rd = OPERANDS, .rs1 = 4, .imm = npu_log2(SANDBOX_BYTES));
    EMIT(g, ADD, .rd = BASE, .rs1 = BASE, .rs2 = OPERANDS);
}

/* The sandboxes of one instruction's work-items are in global, local and private memory. */
static void emit_kernel_entry(guest *g)
{
    EMIT(g, CSRRS, .rd = 4, .imm = NPU_CSR_GLOBAL_ID);
    emit_item_addresses(g);
    EMIT(g, ANDI, .rd = OPERANDS, .rs1 = 4, .imm = 1);
    EMIT(g, BEQ, .rs1 = OPERANDS, .imm = 12);
    guest_set(g, BASE, NPU_OCM_WINDOW + SANDBOX_BYTES / 2);
    EMIT(g, ANDI, .rd = OPERANDS, .rs1 = 4, .imm = 3);
    EMIT(g, BNE, .rs1 = OPERANDS, .imm = 8);
    EMIT(g, ADDI, .rd = BASE, .rs1 = 2, .imm = -SANDBOX_BYTES / 2);
}

START_TEST(random_kernels_leave_qemus_memory)
{
    for (uint64_t program = 0; program < 6; program++) {
        uint64_t seed = program;
        guest *g = guest_new(program % 2 ? 8 : 16);
        guest_random_operands(g->constants, TRIPLES, seed);
        guest_launch(g, (npu_launch_descriptor){.dims = 1,
                                                .global_size = {ITEMS},
                                                .local_size = {1},
                                                .local_bytes = SANDBOX_BYTES,
                                                .ocm_bytes = ITEMS * SANDBOX_BYTES});
        emit_kernel_entry(g);
        size_t item = g->size;
        emit_item(g, &seed);
        const uint32_t *ours = guest_results(g);

        /* QEMU calls the same function for one work-item after another. */
        g->program.entry = NPU_TEXT_BASE + 4 * (uint32_t)g->size;
        guest_set(g, 5, 0);
        size_t loop = g->size;
        EMIT(g, ADDI, .rd = 4, .rs1 = 5);
        emit_item_addresses(g);
        EMIT(g, JAL, .rd = 1, .imm = -4 * (int32_t)(g->size - item));
        guest_set(g, 4, ITEMS);
        guest_repeat(g, loop, 5, 1, 4);
        size_t words = ITEMS * ITEM_BYTES / 4, at = first_difference(g, ours, words);
        ck_assert_msg(at == words, "seed %d differs at word %zu", (int)program, at);
        guest_free(g);
    }
}
END_TEST

int main(void)
{
    const char *tools[] = {"llvm-mc", "llvm-objdump", "qemu-riscv32"};
    for (size_t i = 0; i < NPU_COUNT(tools); i++)
        if (!succeeds((const char *[]){tools[i], "--version", NULL}, "/dev/null")) {
            printf("%s is not installed\n", tools[i]);
            return SKIPPED;
        }
    const TTest *tests[] = {llvm_assembles_our_text_to_our_words,
                            llvm_objdump_reads_our_elf_and_finds_our_mnemonics,
                            every_computation_gives_qemus_result_and_flags,
                            random_programs_leave_qemus_memory, random_kernels_leave_qemus_memory};
    return npu_run_tests("riscv_oracle", tests, sizeof tests / sizeof(const TTest *));
}
