/* Reading a FlatBuffer in place. A table's fields go by their place in the schema. Every offset is
 * checked as it is followed, and one that leads outside the file is thrown. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_FLATBUFFER_H
#define NPU_COMPILER_FRONTEND_TFLITE_FLATBUFFER_H

#include "base/file.h"
#include "base/scope.h"
#include "base/tensor.h"

typedef struct {
    npu_scope *scope;
    npu_bytes bytes;
    uint64_t listed_bytes; /* so far. Many offsets may lead to one long list, so this is bounded */
} npu_flatbuffer;

/* An absent one has no fields. */
typedef struct {
    npu_flatbuffer *file;
    uint64_t start, directory;
    int field_count;
} npu_flat_table;

/* An absent one is empty. */
typedef struct {
    npu_flatbuffer *file;
    const uint8_t *items;
    int64_t count;
} npu_flat_list;

npu_flat_table npu_flat_root(npu_flatbuffer *file);
const uint8_t *npu_flat_span(const npu_flatbuffer *file, uint64_t start, uint64_t size);

bool npu_flat_has(npu_flat_table table, int field);
/* These two give 0 for an absent field. */
int64_t npu_flat_int(npu_flat_table table, int field, npu_dtype type);
float npu_flat_float(npu_flat_table table, int field);
npu_flat_table npu_flat_child(npu_flat_table table, int field);
/* Points into the file. "" if it is absent. */
const char *npu_flat_text(npu_flat_table table, int field);

/* Of numbers of that type. Tables are listed as NPU_U32. */
npu_flat_list npu_flat_items(npu_flat_table table, int field, npu_dtype type);
/* The same, for a caller that picks from it and does not go through it. */
npu_flat_list npu_flat_lookup(npu_flat_table table, int field, npu_dtype type);
/* `what` names an item, if there is none of that index. */
npu_flat_table npu_flat_table_at(npu_flat_list tables, int64_t index, const char *what);
int32_t npu_flat_int_at(npu_flat_list ints, int64_t index);

#endif
