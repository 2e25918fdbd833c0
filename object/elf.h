/* A compiled model as a RISC-V ELF32 file. docs/formats.md gives the layout. */
#ifndef NPU_OBJECT_ELF_H
#define NPU_OBJECT_ELF_H

#include "base/arena.h"
#include "base/error.h"
#include "object/program.h"

/* Writes the whole file to `fd`, in order, so a pipe will do. Messages do not name the file. */
npu_status npu_elf_write(int fd, const npu_program *program, npu_error *err);

/* Segments and the IR point into `bytes`, which must be aligned to 4 and outlive the program; the
 * rest belongs to `arena`. No weight byte is read. Messages do not name the file. */
npu_status npu_elf_read(npu_program *program, const void *bytes, size_t size, npu_arena *arena,
                        npu_error *err);

/* Reads the weights of a program from npu_elf_read, and fails if they differ from those that were
 * written. `wanted` says which of its weight segments, or is NULL for all. */
npu_status npu_elf_check_weights(const npu_program *program, const bool *wanted, npu_error *err);

#endif
