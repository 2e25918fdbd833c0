/* What a debugger reads in parts: the registers' description, the threads, and the program's file.
 * No other file of the host can be read. */
#ifndef NPU_DEBUGGER_DOCUMENTS_H
#define NPU_DEBUGGER_DOCUMENTS_H

#include "base/file.h"
#include "debugger/threads.h"

/* Answers a qXfer or vFile packet. False for any other, and for a malformed one. */
bool npu_answer_reading(npu_text *reply, const char *packet, npu_core *cores, size_t core_count,
                        npu_bytes file);

#endif
