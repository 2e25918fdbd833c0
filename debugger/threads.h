/* A machine as a debugger sees it: each core is a thread, and so is each work-item of its wave. */
#ifndef NPU_DEBUGGER_THREADS_H
#define NPU_DEBUGGER_THREADS_H

#include "base/text.h"
#include "sim/core/core.h"

/* GDB's numbers: x0 to x31, pc, f0 to f31, and fcsr. */
enum { NPU_GDB_PC = 32, NPU_GDB_FCSR = NPU_REGISTERS + 1, NPU_GDB_REGISTERS };

typedef struct {
    npu_core *core; /* NULL for no thread */
    bool is_item;
    uint32_t pe; /* a work-item's; for a core, the one whose LRM it shows */
} npu_thread;

/* Core c is c + 1, and its work-item on PE p is 10000 (c + 1) + p. */
uint32_t npu_thread_id(npu_thread thread);
/* Its `core` is NULL unless that thread exists now. */
npu_thread npu_thread_find(npu_core *cores, size_t core_count, uint32_t id);
npu_phrase npu_thread_name(npu_thread thread);
/* Such as "masked off". */
const char *npu_thread_state(npu_thread thread);

/* Whether the core's next instruction is the thread's. */
bool npu_thread_is_active(npu_thread thread);
/* The first such thread from that PE on. */
npu_thread npu_thread_next_active(npu_core *core, uint32_t pe);
uint32_t npu_thread_pc(npu_thread thread);

/* These are false for what does not exist, or cannot be written. */
bool npu_thread_read_register(npu_thread thread, uint32_t number, uint32_t *value);
bool npu_thread_write_register(npu_thread thread, uint32_t number, uint32_t value);
/* These give how many bytes they reached. */
size_t npu_thread_read(npu_thread thread, uint32_t address, void *bytes, size_t size);
size_t npu_thread_write(npu_thread thread, uint32_t address, const void *bytes, size_t size);
/* Whether an address is the same byte for both. */
bool npu_threads_share(npu_thread a, npu_thread b, uint32_t address);

#endif
