/* A host tensor's elements and shape: converting and describing them. */
#ifndef NPU_BASE_ELEMENTS_H
#define NPU_BASE_ELEMENTS_H

#include "base/bytes.h"
#include "base/tensor.h"
#include "base/text.h"

/* Of any type; `data` may be unaligned. */
double npu_element_value(const void *data, npu_dtype type, int64_t index);

enum { NPU_VALUE_BATCH = 256 };
typedef double npu_value_batch[NPU_VALUE_BATCH];

/* The same for a batch from `first` on, or for what is left before `end`. Returns how many. */
int64_t npu_element_values(npu_value_batch values, const void *data, npu_dtype type, int64_t first,
                           int64_t end);

bool npu_all_finite(const void *data, npu_dtype type, int64_t count);

/* Of an integer type or bool. Storing keeps the low bits. */
int64_t npu_element_integer(const void *data, npu_dtype type, int64_t index);
void npu_set_element_integer(void *data, npu_dtype type, int64_t index, int64_t value);

/* Between two float types or two integer types. Returns `count`, or the index of the first element
 * that `to_type` cannot hold. */
int64_t npu_convert_elements(void *to, npu_dtype to_type, const void *from, npu_dtype from_type,
                             int64_t count);

/* -1 if a dimension is negative or the size overflows. */
int64_t npu_tensor_bytes(npu_dtype type, const npu_shape *shape);

bool npu_shape_equal(const npu_shape *a, const npu_shape *b);

void npu_shape_write(npu_writer *out, const npu_shape *shape);
/* Fails the reader for one whose bytes, in any type, would overflow. */
npu_shape npu_shape_read(npu_reader *in);

/* A tensor's elements as a blob, which is empty for NULL. Reading gives a copy in `arena`, and
 * fails on any other size than the tensor's. */
void npu_put_elements(npu_writer *writer, const void *data, npu_dtype type, const npu_shape *shape);
const void *npu_get_elements(npu_reader *reader, npu_dtype type, const npu_shape *shape,
                             npu_arena *arena);

/* "1x3x224x224" or "scalar", with "?" for a negative dimension or rank. */
npu_phrase npu_shape_text(const npu_shape *shape);

/* Takes that form, and also "1,3,224,224" with or without brackets. */
npu_status npu_shape_parse(npu_shape *shape, const char *text, npu_error *err);

#endif
