/* npu_program_info as bytes, for a compiled model and a trace. */
#ifndef NPU_HW_PROGRAM_INFO_H
#define NPU_HW_PROGRAM_INFO_H

#include "base/bytes.h"
#include "base/error.h"
#include "hw/profile.h"

/* Appends a record that has its own version and length. */
void npu_program_info_write(npu_writer *writer, const npu_program_info *info);

/* Reads that record, whose hardware is then valid. Its strings and regions belong to `arena`. The
 * message does not name the file. */
npu_status npu_program_info_read(npu_program_info *info, npu_reader *reader, npu_arena *arena,
                                 npu_error *err);

/* One region, as that record and the stored IR both hold it. A change needs new versions of both.
 */
void npu_region_info_write(npu_writer *writer, const npu_region_info *region);
void npu_region_info_read(npu_region_info *region, npu_reader *reader, npu_arena *arena);

void npu_least_work_write(npu_writer *writer, const npu_least_work *least);
npu_least_work npu_least_work_read(npu_reader *reader);

#endif
