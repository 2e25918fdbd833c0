#include "compiler/lower/access.h"

#include <inttypes.h>
#include <stdlib.h>

#include "compiler/ir/access.h"

/* Turns round each axis with a negative stride, which the IR does not allow. */
static void make_strides_positive(npu_ir_access *access)
{
    for (int a = 0; a < access->rank; a++) {
        npu_ir_axis *axis = &access->axes[a];
        if (axis->stride >= 0)
            continue;
        access->offset += (axis->size - 1) * axis->stride;
        axis->stride = -axis->stride;
        axis->origin = axis->size - 1 - axis->origin;
        for (int d = 0; d < NPU_IR_MAX_DIMS; d++)
            if (access->axis[d] == a)
                access->step[d] = -access->step[d];
    }
}

void npu_access_drop_idle_moves(const npu_ir_op *op, npu_ir_access *access)
{
    for (int d = 0; d < NPU_IR_MAX_DIMS; d++) {
        int axis = access->axis[d];
        if (axis == NPU_IR_NONE)
            continue;
        if (d >= op->rank || op->extent[d] == 1 ||
            (access->axes[axis].stride == 0 && npu_ir_stays_inside(op, access, axis))) {
            access->axis[d] = NPU_IR_NONE;
            access->step[d] = 0;
        }
    }
}

bool npu_access_flatten(npu_affine *out, const npu_ir_op *op, const npu_ir_access *access)
{
    *out = (npu_affine){.buffer = access->buffer, .rank = op->rank, .offset = access->offset};
    for (int a = 0; a < access->rank; a++) {
        if (!npu_ir_stays_inside(op, access, a))
            return false;
        out->offset += access->axes[a].origin * access->axes[a].stride;
    }
    for (int d = 0; d < op->rank; d++) {
        out->extent[d] = op->extent[d];
        out->strides[d] = op->extent[d] > 1 ? npu_ir_stride(access, d) : 0;
    }
    return true;
}

npu_affine npu_affine_of(const npu_view *view, const npu_shape *shape)
{
    npu_affine affine = {.buffer = view->storage, .rank = shape->rank, .offset = view->offset};
    for (int d = 0; d < shape->rank; d++) {
        affine.extent[d] = shape->dims[d];
        affine.strides[d] = view->strides[d];
    }
    return affine;
}

int64_t npu_affine_element(const npu_affine *affine, int64_t point)
{
    int64_t element = affine->offset;
    for (int d = affine->rank - 1; point > 0; d--) {
        if (affine->extent[d] > 1) {
            element += point % affine->extent[d] * affine->strides[d];
            point /= affine->extent[d];
        }
    }
    return element;
}

static int dim_with_stride(const npu_affine *affine, int64_t stride)
{
    for (int d = 0; d < affine->rank; d++)
        if (affine->extent[d] > 1 && affine->strides[d] == stride)
            return d;
    return NPU_IR_NONE;
}

bool npu_affine_covers(const npu_affine *affine, int64_t count)
{
    int64_t covered = 1, points = 1;
    for (int d; (d = dim_with_stride(affine, covered)) != NPU_IR_NONE;)
        covered *= affine->extent[d];
    for (int d = 0; d < affine->rank; d++)
        points *= affine->extent[d];
    return affine->offset == 0 && covered == count && points == count;
}

/* Elements that are evenly spaced on both sides. An address is a number with these as digits. */
typedef struct {
    int64_t size, from_stride, to_stride;
    int64_t highest; /* that the access reaches */
} digit;

static int list_digits(digit *digits, const npu_affine *from, const npu_affine *to)
{
    int count = 0;
    int64_t stride = 1;
    for (int d; (d = dim_with_stride(from, stride)) != NPU_IR_NONE; stride *= from->extent[d]) {
        if (count && to->strides[d] == digits[count - 1].to_stride * digits[count - 1].size)
            digits[count - 1].size *= from->extent[d];
        else
            digits[count++] = (digit){from->extent[d], stride, to->strides[d], 0};
    }
    return count;
}

/* Translates a distance that is covered up to `times` times, and notes how far each digit rises. */
static int64_t translate(digit *digits, int count, int64_t distance, int64_t times)
{
    int64_t translated = 0;
    for (int i = 0; i < count; i++) {
        int64_t value = distance / digits[i].from_stride % digits[i].size;
        digits[i].highest += value * times;
        translated += value * digits[i].to_stride;
    }
    return translated;
}

bool npu_access_redirect(npu_ir_access *access, const npu_affine *from, const npu_affine *to)
{
    digit digits[NPU_IR_MAX_DIMS];
    int count = list_digits(digits, from, to);
    npu_ir_access moved = *access;
    moved.buffer = to->buffer;
    moved.offset = to->offset + translate(digits, count, access->offset, 1);
    for (int a = 0; a < moved.rank; a++)
        moved.axes[a].stride =
            translate(digits, count, access->axes[a].stride, access->axes[a].size - 1);
    /* The translation is linear as long as no digit carries. */
    for (int i = 0; i < count; i++)
        if (digits[i].highest >= digits[i].size)
            return false;
    make_strides_positive(&moved);
    *access = moved;
    return true;
}

npu_ir_access npu_access_of(npu_lowering *l, const npu_view *view, const npu_shape *shape,
                            const npu_walk *walk)
{
    npu_ir_access access = {.buffer = view->storage, .rank = shape->rank, .offset = view->offset};
    for (int a = 0; a < shape->rank; a++)
        access.axes[a] = (npu_ir_axis){shape->dims[a], view->strides[a], walk->origin[a]};
    for (int d = 0; d < NPU_IR_MAX_DIMS; d++) {
        if (llabs(walk->step[d]) > INT32_MAX)
            NPU_UNSUPPORTED(l, "it steps by %" PRId64 " elements; the limit is %d", walk->step[d],
                            INT32_MAX);
        access.axis[d] = (int8_t)(walk->step[d] ? walk->axis[d] : NPU_IR_NONE);
        access.step[d] = (int32_t)walk->step[d];
    }
    make_strides_positive(&access);
    return access;
}
