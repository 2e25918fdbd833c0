/* The parts of a program that an ELF file's manifest and a server's job both hold. The caller
 * checks the reader. */
#ifndef NPU_OBJECT_PROGRAM_CODEC_H
#define NPU_OBJECT_PROGRAM_CODEC_H

#include "object/program.h"

/* Without its bytes. One that starts below `lowest` is malformed. */
void npu_segment_write(npu_writer *out, const npu_segment *segment);
npu_segment npu_segment_read(npu_reader *in, uint64_t lowest);

/* The ports come in three parts, since the manifest has other fields between them. */
void npu_ports_write(npu_writer *out, const npu_program *program);
void npu_ports_read(npu_reader *in, npu_program *program, npu_arena *arena);

/* Inputs' fixed values, and where outputs' counts are. */
void npu_port_values_write(npu_writer *out, const npu_program *program);
void npu_port_values_read(npu_reader *in, npu_program *program, npu_arena *arena);

/* Which are state, and which are codes. */
void npu_port_forms_write(npu_writer *out, const npu_program *program);
void npu_port_forms_read(npu_reader *in, npu_program *program);

#endif
