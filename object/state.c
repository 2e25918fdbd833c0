#include "object/state.h"

#include <math.h>

#include "base/elements.h"
#include "base/math.h"

/* Elements that are converted at once. */
enum { PIECE = 256 };

npu_shape npu_state_shape(const npu_state_layout *layout, const npu_shape *port)
{
    npu_shape shape = *port;
    shape.dims[layout->axis] = layout->capacity;
    return shape;
}

bool npu_state_layout_fits(const npu_state_layout *layout, const npu_shape *port, bool has_scales)
{
    if (layout->axis < 0 || layout->axis >= port->rank ||
        layout->capacity < port->dims[layout->axis] ||
        ((layout->is_transposed || has_scales) && layout->axis != port->rank - 2))
        return false;
    npu_shape shape = npu_state_shape(layout, port);
    return npu_tensor_bytes(NPU_F64, &shape) >= 0;
}

void npu_state_layout_write(npu_writer *out, const npu_state_layout *layout)
{
    npu_put_varint(out, (uint64_t)layout->capacity);
    npu_put_u8(out, (uint8_t)layout->axis);
    npu_put_u8(out, layout->is_transposed);
}

npu_state_layout npu_state_layout_read(npu_reader *in, const npu_shape *port, bool has_scales)
{
    npu_state_layout layout = {.capacity = (int64_t)npu_get_bounded(in, INT64_MAX)};
    layout.axis = npu_get_u8(in);
    layout.is_transposed = npu_get_u8(in);
    if (!npu_state_layout_fits(&layout, port, has_scales))
        npu_reader_fail(in);
    return layout;
}

/* One row of the tensor, and its place in the buffer. */
typedef struct {
    const npu_state_view *view;
    char *elements, *stored;
    float *scale;
    int64_t length, stride; /* the latter in bytes of the buffer */
} row;

static row row_at(const npu_state_view *view, int64_t index, int64_t length)
{
    int64_t rows = view->tensor.shape.dims[view->layout.axis], capacity = view->layout.capacity;
    int64_t first = index / rows * capacity, within = index % rows;
    int64_t bytes = npu_dtype_bytes(view->type);
    bool across = view->layout.is_transposed;
    return (row){view,
                 (char *)view->tensor.data + index * length * npu_dtype_bytes(view->tensor.type),
                 (char *)view->buffer + (first * length + within * (across ? 1 : length)) * bytes,
                 view->scales ? view->scales + first + within : NULL,
                 length,
                 across ? capacity * bytes : bytes};
}

static int64_t row_length(const npu_state_view *view)
{
    int64_t length = 1;
    for (int d = view->layout.axis + 1; d < view->tensor.shape.rank; d++)
        length *= view->tensor.shape.dims[d];
    return length;
}

static void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                         int64_t count, int bytes)
{
    for (; count--; to += to_stride, from += from_stride)
        if (bytes == 4)
            memcpy(to, from, 4);
        else if (bytes == 2)
            memcpy(to, from, 2);
        else
            *to = *from;
}

/* Rounds as the device does. */
static void store_codes(row r)
{
    npu_dtype type = r.view->tensor.type;
    float most = NPU_LEAST_ROW_MAGNITUDE;
    for (int64_t i = 0; i < r.length; i++) {
        float size = fabsf((float)npu_element_value(r.elements, type, i));
        most = size > most || isnan(size) ? size : most;
    }
    float gain = INT8_MAX / most;
    *r.scale = 1 / gain;
    for (int64_t i = 0; i < r.length; i++) {
        float code = (float)npu_element_value(r.elements, type, i) * gain;
        *(int8_t *)(r.stored + i * r.stride) = (int8_t)(isnan(code) ? INT8_MIN : rintf(code));
    }
}

/* Returns how many of its elements fit. */
static int64_t store_row(row r)
{
    npu_dtype from = r.view->tensor.type, to = r.view->type;
    int bytes = npu_dtype_bytes(to);
    for (int64_t done = 0; done < r.length; done += PIECE) {
        uint32_t piece[PIECE];
        int64_t count = npu_min(PIECE, r.length - done);
        int64_t fitted =
            npu_convert_elements(piece, to, r.elements + done * npu_dtype_bytes(from), from, count);
        if (fitted < count)
            return done + fitted;
        copy_strided(r.stored + done * r.stride, r.stride, (char *)piece, bytes, count, bytes);
    }
    return r.length;
}

int64_t npu_state_store(const npu_state_view *view)
{
    int64_t count = npu_shape_count(&view->tensor.shape), length = row_length(view);
    for (int64_t index = 0; index * length < count; index++) {
        row r = row_at(view, index, length);
        int64_t fitted = r.scale ? length : store_row(r);
        if (r.scale)
            store_codes(r);
        if (fitted < length)
            return index * length + fitted;
    }
    return count;
}

static void load_row(row r)
{
    npu_dtype to = r.view->tensor.type, from = r.scale ? NPU_F32 : r.view->type;
    int bytes = npu_dtype_bytes(from);
    for (int64_t done = 0; done < r.length; done += PIECE) {
        float piece[PIECE];
        int64_t count = npu_min(PIECE, r.length - done);
        const char *stored = r.stored + done * r.stride;
        if (!r.scale)
            copy_strided((char *)piece, bytes, stored, r.stride, count, bytes);
        for (int64_t i = 0; r.scale && i < count; i++)
            piece[i] = *r.scale * (float)*(const int8_t *)(stored + i * r.stride);
        npu_convert_elements(r.elements + done * npu_dtype_bytes(to), to, piece, from, count);
    }
}

void npu_state_load(const npu_state_view *view)
{
    int64_t count = npu_shape_count(&view->tensor.shape), length = row_length(view);
    for (int64_t index = 0; index * length < count; index++)
        load_row(row_at(view, index, length));
}
