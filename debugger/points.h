/* Breakpoints and watchpoints. */
#ifndef NPU_DEBUGGER_POINTS_H
#define NPU_DEBUGGER_POINTS_H

#include "debugger/threads.h"

enum { NPU_MOST_POINTS = 256, NPU_CONDITION_BYTES = 1024, NPU_WATCHED_BYTES = 1 << 16 };

/* The protocol's numbers. */
typedef enum {
    NPU_BREAK,
    NPU_HARDWARE_BREAK,
    NPU_WATCH_WRITES,
    NPU_WATCH_READS,
    NPU_WATCH_BOTH
} npu_point_kind;

typedef struct {
    uint32_t kind, address, size;
    npu_thread owner;                        /* whose private or local memory it watches */
    uint64_t hash;                           /* of the watched bytes, before a transfer */
    uint8_t conditions[NPU_CONDITION_BYTES]; /* each after its 16-bit size; any may hold */
    size_t condition_bytes;
} npu_stop_point;

typedef struct {
    npu_stop_point items[NPU_MOST_POINTS];
    size_t count;
    bool after_transfer;
} npu_stop_points;

typedef struct {
    const npu_stop_point *point; /* NULL for none */
    npu_thread thread;
} npu_point_hit;

/* From the text of a Z or z packet. False if that is malformed, or there is no room. */
bool npu_points_change(npu_stop_points *points, const char *packet, npu_thread owner);

/* The point that the core's next instruction meets, with `favourite` if that is among the threads
 * that meet it. A watchpoint stops before a load or store, and after a transfer that changed it. */
npu_point_hit npu_points_find(npu_stop_points *points, npu_core *core, const npu_insn *insn,
                              npu_thread favourite);
/* Call before the instruction executes. */
void npu_points_pass(npu_stop_points *points, const npu_insn *insn);

#endif
