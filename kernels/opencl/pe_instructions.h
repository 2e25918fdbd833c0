/* The float functions that a PE has instructions for. */

/* The alignment is a second statement, so that LLVM allows for the prefix's four bytes. */
#define PE_INSTRUCTION(name, text) \
    HELPER float name(float x) { float r; __asm__("@all " text "\n.p2align 2" : "=f"(r) : "f"(x)); return r; }
PE_INSTRUCTION(npu_exp, "fexp.s %0, %1")
PE_INSTRUCTION(npu_log, "flog.s %0, %1")
PE_INSTRUCTION(npu_rint, "fround.s %0, %1, rne")
PE_INSTRUCTION(npu_trunc, "fround.s %0, %1, rtz")
PE_INSTRUCTION(npu_floor, "fround.s %0, %1, rdn")
PE_INSTRUCTION(npu_ceil, "fround.s %0, %1, rup")
PE_INSTRUCTION(npu_round, "fround.s %0, %1, rmm")
