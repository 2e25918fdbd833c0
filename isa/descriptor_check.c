#include "isa/descriptor_check.h"

#include <math.h>
#include <stdlib.h>

#include "base/low_bit.h"
#include "base/math.h"
#include "isa/geometry.h"

enum { LARGEST_LRM = 1 << 16, LARGEST_OCM = 1 << 28 };

#define REQUIRE(condition, problem)                                                                \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return problem;                                                                        \
    } while (0)

#define CHECK(call)                                                                                \
    do {                                                                                           \
        const char *problem = (call);                                                              \
        if (problem)                                                                               \
            return problem;                                                                        \
    } while (0)

/* Adds how far the space moves each guard to `reach`. */
static const char *check_space(const npu_space *space, uint32_t guard_count, int64_t *reach)
{
    uint64_t points = 1;
    for (uint32_t d = 0; d < space->rank; d++) {
        const npu_pattern_dim *dim = &space->dims[d];
        REQUIRE(dim->count > 0, "a dimension's count is 0; it must be at least 1");
        points *= dim->count;
        REQUIRE(points <= UINT32_MAX, "an index space must have fewer than 2^32 points");
        REQUIRE(dim->count == 1 || llabs(dim->stride) <= LARGEST_OCM,
                "a stride must be between -2^28 and 2^28");
        REQUIRE((uint32_t)dim->guard <= guard_count,
                "a dimension moves a guard that the pattern does not have");
        if (!dim->guard)
            continue;
        int64_t moved = (dim->count - 1) * llabs(dim->step);
        REQUIRE(moved <= INT32_MAX - reach[dim->guard - 1],
                "a guard's origin and steps must add up to less than 2^31");
        reach[dim->guard - 1] += moved;
    }
    return NULL;
}

static const char *check_pattern(const npu_pattern *pattern, const npu_structure *structure)
{
    uint32_t bytes = pattern->element_bytes;
    REQUIRE(bytes == 1 || bytes == 2 || bytes == 4, "element_bytes must be 1, 2 or 4");
    REQUIRE(pattern->lane_bits <= (uint32_t)npu_log2((uint64_t)npu_pe_count(structure)),
            "lane_bits asks for more lanes than the array has PEs");
    REQUIRE(pattern->repeat > 0 && pattern->repeat <= LARGEST_LRM, "repeat must be 1 to 65536");
    REQUIRE(pattern->lrm_pitch <= LARGEST_LRM, "lrm_pitch must be at most 65536");
    REQUIRE(llabs(pattern->index_stride) <= LARGEST_OCM,
            "index_stride must be between -2^28 and 2^28");
    int64_t reach[NPU_PATTERN_GUARDS];
    for (uint32_t g = 0; g < pattern->guard_count; g++)
        reach[g] = llabs(pattern->guards[g].origin);
    CHECK(check_space(&pattern->lanes, pattern->guard_count, reach));
    CHECK(check_space(&pattern->groups, pattern->guard_count, reach));
    return check_space(&pattern->inner, pattern->guard_count, reach);
}

static const char *check_pitch(const npu_pattern *pattern, uint32_t element_bytes)
{
    REQUIRE(pattern->repeat == 1 || pattern->lrm_pitch % element_bytes == 0,
            "lrm_pitch must be a multiple of the size of an element");
    return NULL;
}

const char *npu_flow_check(const npu_pattern *pattern, const npu_structure *structure)
{
    CHECK(check_pattern(pattern, structure));
    REQUIRE(npu_space_points(&pattern->inner) * pattern->element_bytes * pattern->repeat <=
                LARGEST_LRM,
            "a flow must move at most 65536 bytes for each PE");
    return check_pitch(pattern, pattern->element_bytes);
}

/* A stream or table gives all lanes of a group the same elements. */
static const char *check_broadcast(const npu_pattern *pattern, const npu_structure *structure)
{
    CHECK(check_pattern(pattern, structure));
    for (uint32_t d = 0; d < pattern->lanes.rank; d++) {
        const npu_pattern_dim *dim = &pattern->lanes.dims[d];
        REQUIRE(dim->count == 1 || (!dim->stride && !(dim->guard && dim->step)),
                "the lane space of a stream or table must have zero strides and move no guard");
    }
    return NULL;
}

static const char *check_table(const npu_pattern *table, const npu_pattern *first, int64_t elements)
{
    REQUIRE(table->lane_bits == first->lane_bits && table->by_column == first->by_column &&
                npu_space_points(&table->lanes) == npu_space_points(&first->lanes) &&
                npu_space_points(&table->groups) == npu_space_points(&first->groups),
            "both patterns must have the same lane_bits, by_column, lane points and group points");
    REQUIRE(npu_space_points(&table->inner) == elements,
            "a table must have one inner element for each column, or each block of each");
    return NULL;
}

static const char *check_accumulators(uint32_t repeat, uint32_t windows, uint32_t columns)
{
    uint64_t sums = (uint64_t)windows * columns;
    REQUIRE(sums > 0 && sums <= NPU_ACCUMULATORS && sums * repeat <= NPU_ACCUMULATORS,
            "repeat x windows x columns must be 1 to 64, the number of accumulators");
    return NULL;
}

static bool is_narrow_integer(npu_dtype type)
{
    return type == NPU_U8 || type == NPU_I8 || type == NPU_U16 || type == NPU_I16;
}

static bool is_array_float(npu_dtype type)
{
    return type == NPU_F32 || type == NPU_F16 || type == NPU_BF16;
}

/* The range of a float type is [0, 0]. */
static bool holds(npu_dtype type, int32_t zero)
{
    return zero >= npu_dtype_min(type) && zero <= npu_dtype_max(type);
}

static const char *check_mac_types(const npu_mac_descriptor *mac)
{
    REQUIRE(npu_mac_multiplies(mac->lrm_type, mac->stream_type),
            "the operands must be an 8- or 16-bit integer, fp16, bf16 or fp32 in the LRM, and in "
            "the stream a type whose values that holds");
    REQUIRE(mac->stream.element_bytes == (uint32_t)npu_dtype_bytes(mac->stream_type),
            "the stream's element_bytes must be the size of its type, or 1 if that is less");
    REQUIRE(holds(mac->lrm_type, mac->lrm_zero) && holds(mac->stream_type, mac->stream_zero) &&
                !(mac->zero_table && npu_dtype_is_float(mac->stream_type)),
            "a zero point must be a value of its operand's type, and floats have none");
    return NULL;
}

static const char *check_mac_tables(const npu_mac_descriptor *mac, const npu_structure *structure)
{
    int64_t elements = (int64_t)mac->columns * (mac->scale_type ? mac->depth / mac->block : 1);
    if (mac->zero_table) {
        CHECK(check_broadcast(&mac->zeros, structure));
        REQUIRE(mac->zeros.element_bytes == mac->stream.element_bytes ||
                    mac->zeros.element_bytes == 4,
                "a zero-point table must have elements of the stream's size, or of 4 bytes");
        CHECK(check_table(&mac->zeros, &mac->stream, elements));
    }
    if (!mac->scale_type)
        return NULL;
    CHECK(check_broadcast(&mac->scales, structure));
    REQUIRE(mac->scales.element_bytes == (uint32_t)npu_dtype_bytes(mac->scale_type),
            "a table of block scales must have elements of their type's size");
    return check_table(&mac->scales, &mac->stream, elements);
}

const char *npu_mac_check(const npu_mac_descriptor *mac, const npu_structure *structure)
{
    CHECK(check_broadcast(&mac->stream, structure));
    CHECK(check_mac_types(mac));
    CHECK(check_accumulators(mac->stream.repeat, mac->windows, mac->columns));
    uint32_t bytes = (uint32_t)npu_dtype_bytes(mac->lrm_type);
    uint32_t in_byte = (uint32_t)npu_codes_per_byte(mac->stream_type);
    REQUIRE(mac->depth > 0 && mac->depth <= LARGEST_LRM, "depth must be 1 to 65536");
    if (mac->scale_type) {
        REQUIRE(mac->block > 0 && mac->depth % mac->block == 0,
                "depth must be a multiple of block");
        REQUIRE(mac->stream.repeat * mac->windows * mac->columns <= NPU_SCALED_ACCUMULATORS,
                "with block scales, repeat x windows x columns must be at most 32");
    }
    REQUIRE(!(npu_mac_block(mac) & (in_byte - 1)),
            "depth and block must fill whole bytes of the stream");
    REQUIRE(npu_space_points(&mac->stream.inner) * in_byte == (int64_t)mac->columns * mac->depth,
            "the stream must have columns x depth inner elements, or the bytes that they fill");
    REQUIRE(mac->windows == 1 ||
                (mac->window_pitch <= LARGEST_LRM && mac->window_pitch % bytes == 0),
            "window_pitch must be a multiple of the size of an element, and at most 65536");
    CHECK(check_pitch(&mac->stream, bytes));
    return check_mac_tables(mac, structure);
}

static const char *check_requant_table(const npu_pattern *table,
                                       const npu_requant_descriptor *requant)
{
    REQUIRE(table->element_bytes == 4, "a bias or scale table must have 4-byte elements");
    return check_table(table, &requant->bias, requant->columns);
}

const char *npu_requant_check(const npu_requant_descriptor *requant, const npu_structure *structure)
{
    npu_dtype type = requant->out_type;
    CHECK(check_broadcast(&requant->bias, structure));
    CHECK(check_accumulators(requant->bias.repeat, requant->windows, requant->columns));
    REQUIRE(is_narrow_integer(type) || is_array_float(type) ||
                (type == NPU_I32 && !requant->float_accumulators),
            "the result must be an 8- or 16-bit integer, fp16, bf16, fp32, or int32 from integers");
    REQUIRE(!is_narrow_integer(type) || holds(type, requant->out_zero),
            "out_zero must be a value of the result's type");
    REQUIRE(!isnan(requant->min) && !isnan(requant->max), "min and max must not be NaN");
    CHECK(check_pitch(&requant->bias, (uint32_t)npu_dtype_bytes(type)));
    if (requant->bias_table)
        CHECK(check_requant_table(&requant->bias, requant));
    if (!requant->scale_table)
        return NULL;
    CHECK(check_broadcast(&requant->scales, structure));
    return check_requant_table(&requant->scales, requant);
}

const char *npu_dma_check(const npu_dma_descriptor *dma)
{
    uint64_t bytes = dma->run_bytes;
    for (int d = 0; d < NPU_DMA_DIMS && bytes <= LARGEST_OCM; d++)
        bytes *= dma->count[d];
    REQUIRE(bytes > 0 && bytes <= LARGEST_OCM,
            "run_bytes times the counts must be 1 to 2^28 bytes");
    return NULL;
}

static const char *check_range(const npu_launch_descriptor *launch, const npu_structure *structure)
{
    uint64_t group_items = 1, groups = 1;
    for (int d = 0; d < NPU_RANGE_DIMS; d++) {
        uint32_t global = launch->global_size[d], local = launch->local_size[d];
        REQUIRE(global && local && global % local == 0,
                "each global size must be a positive multiple of the local size");
        REQUIRE(global - 1 <= UINT32_MAX - launch->offset[d], "global ids must be below 2^32");
        REQUIRE((group_items *= local) <= (uint64_t)npu_pe_count(structure),
                "a work-group must not have more work-items than the array has PEs");
        REQUIRE((groups *= global / local) <= UINT32_MAX,
                "there must be fewer than 2^32 work-groups");
    }
    return NULL;
}

const char *npu_launch_check(const npu_launch_descriptor *launch, const npu_structure *structure)
{
    CHECK(check_range(launch, structure));
    REQUIRE((launch->local_bytes | launch->ocm_start) % NPU_OCM_BANK_BYTES == 0,
            "local_bytes and ocm_start must be multiples of 16");
    REQUIRE(launch->local_bytes <= launch->ocm_bytes &&
                (int64_t)launch->ocm_start + launch->ocm_bytes <= structure->ocm_bytes,
            "ocm_bytes must be at least local_bytes, and lie within the OCM");
    uint64_t end = 0;
    for (uint32_t i = 0; i < launch->window_count; i++) {
        const npu_address_window *window = &launch->windows[i];
        REQUIRE(window->address >= end, "windows must be in order of address, and disjoint");
        end = (uint64_t)window->address + window->size;
        REQUIRE(end <= NPU_OCM_WINDOW, "a window must end by 0xE0000000");
        REQUIRE(window->external < NPU_WINDOW_IN_OCM ||
                    (window->external % NPU_OCM_BANK_BYTES == 0 &&
                     window->external - NPU_WINDOW_IN_OCM + window->size <=
                         (uint64_t)structure->ocm_bytes),
                "a window on the OCM must start at a multiple of 16, and lie inside it");
    }
    return NULL;
}
