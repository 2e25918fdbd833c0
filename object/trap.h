/* What a compiled model says when a trapping instruction stops it. */
#ifndef NPU_OBJECT_TRAP_H
#define NPU_OBJECT_TRAP_H

#include "base/bytes.h"
#include "base/error.h"

/* The value to show, from the trapping instruction's first two sources, a and b. */
typedef enum {
    NPU_SHOW_SIGNED, /* these three: a */
    NPU_SHOW_UNSIGNED,
    NPU_SHOW_FLOAT,
    NPU_SHOW_SIGNED_PAIR, /* these two: b * 2^32 + a, both of that sign */
    NPU_SHOW_UNSIGNED_PAIR,
    NPU_SHOW_NOTHING,
} npu_shown;

/* The message is `before`, the value and `after`. */
typedef struct {
    const char *before;
    npu_shown shown;
    const char *after;
} npu_trap;

/* A trapping instruction, and the index of its trap. */
typedef struct {
    uint32_t address, trap;
} npu_trap_site;

typedef struct {
    const npu_trap *traps;
    const npu_trap_site *sites;
    size_t trap_count, site_count;
} npu_trap_table;

/* Returns NPU_ERR_FAULT. */
npu_status npu_trap_fail(npu_error *err, const npu_trap *trap, uint32_t a, uint32_t b);

/* NULL if the table has no instruction at that address. */
const npu_trap *npu_trap_at(const npu_trap_table *table, uint32_t address);

void npu_trap_write(npu_writer *out, const npu_trap *trap);
npu_trap npu_trap_read(npu_reader *in, npu_arena *arena);
void npu_trap_table_write(npu_writer *out, const npu_trap_table *table);
npu_trap_table npu_trap_table_read(npu_reader *in, npu_arena *arena);

#endif
