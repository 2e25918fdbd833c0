/* Seeded transfers, flows, macs and requants of every kind, on a 4x4 array or any other. After each
 * it prints a hash of what the instruction set specifies of the result. Usage: SEED STEPS */
#include <gpnpu_device.h>
#include <stdio.h>

/* The OCM has random bytes below DATA_BYTES, and results at RESULTS. */
enum { DATA_BYTES = 32768, RESULTS = 65536, LRM_BYTES = 768, INDICES = 768, REACH = 4096 };

static uint32_t state, pes, lane_start, group_start;
static uint32_t data[DATA_BYTES / 4], results[16384];
static gpnpu_descriptor descriptor;

static uint32_t next(void)
{
    state ^= state << 13;
    state ^= state >> 17;
    return state ^= state << 5;
}

static uint32_t below(uint32_t limit)
{
    return (next() >> 4) % limit;
}

#define ANY(...) ((const uint8_t[]){__VA_ARGS__}[below(sizeof(const uint8_t[]){__VA_ARGS__})])

static uint32_t bits_of(gpnpu_type type)
{
    switch (type) {
    case GPNPU_F32:
    case GPNPU_I32: return 32;
    case GPNPU_U16:
    case GPNPU_I16:
    case GPNPU_F16:
    case GPNPU_BF16: return 16;
    case GPNPU_U4:
    case GPNPU_I4:
    case GPNPU_F4_E2M1: return 4;
    case GPNPU_U2:
    case GPNPU_I2: return 2;
    default: return 8;
    }
}

static uint32_t bytes_of(gpnpu_type type)
{
    return (bits_of(type) + 7) / 8;
}

static bool is_signed(gpnpu_type type)
{
    return type == GPNPU_I8 || type == GPNPU_I16 || type == GPNPU_I4 || type == GPNPU_I2;
}

static bool is_code(gpnpu_type type)
{
    return is_signed(type) || type == GPNPU_U8 || type == GPNPU_U16 || type == GPNPU_U4 ||
           type == GPNPU_U2;
}

static int32_t zero_point(gpnpu_type type)
{
    uint32_t span = is_code(type) ? 1u << bits_of(type) : 1;
    return (int32_t)(below(span) - (is_signed(type) ? span / 2 : 0));
}

static void add_dims(gpnpu_dim *dim, uint32_t points)
{
    while (dim->count)
        dim++;
    for (int tries = 0; tries < 2 && below(2); tries++) {
        uint32_t count = 1 + below(7);
        while (points % count)
            count--;
        dim++->count = count;
        points /= count;
    }
    dim->count = points;
}

/* Sets the tile too. `full` makes every item active. */
static gpnpu_pattern random_layout(bool full)
{
    gpnpu_pattern layout = {.lane_bits = below((uint32_t)__builtin_ctz(pes) + 1),
                            .by_column = !below(3),
                            .repeat = 1 + below(3)};
    uint32_t items = layout.repeat << layout.lane_bits, groups = pes >> layout.lane_bits;
    lane_start = below(2) * below(9);
    group_start = below(2) * below(9);
    add_dims(layout.lanes, lane_start + (full || below(2) ? items + below(3) : 1 + below(items)));
    add_dims(layout.groups, group_start + (full || below(2) ? groups : 1 + below(groups)));
    return layout;
}

/* No two elements meet, unless `may_overlap`. Gives the bytes that the space and the faster ones
 * span. */
static int32_t add_strides(gpnpu_pattern *pattern, gpnpu_dim *space, int32_t dense,
                           bool may_overlap)
{
    for (gpnpu_dim *dim = space + GPNPU_SPACE_DIMS; dim-- > space;) {
        if (!dim->count)
            continue;
        if (may_overlap && dense * (int32_t)dim->count > REACH / 4)
            dense = (int32_t)pattern->element_bytes;
        dense += below(5) ? 0 : (int32_t)below(6);
        dim->stride = may_overlap && !below(10) ? 0 : below(10) ? dense : -dense;
        dense *= (int32_t)dim->count;
        if (below(6))
            continue;
        if (!pattern->guard_count || (pattern->guard_count < GPNPU_GUARDS && below(3)))
            pattern->guards[pattern->guard_count++] =
                (gpnpu_guard){1 - (int32_t)below(3), 1 + below(2 * dim->count)};
        dim->guard = 1 + below(pattern->guard_count);
        dim->step = below(2) ? 1 : (int32_t)below(5) - 1;
    }
    return dense;
}

static uint32_t random_operand(void)
{
    return DATA_BYTES / 2 - 256 + below(512);
}

static uint32_t hash_ocm(uint32_t ocm, uint32_t bytes)
{
    gpnpu_barrier();
    gpnpu_dma_store(gpnpu_describe_dma(&descriptor, &(gpnpu_dma_shape){bytes}), ocm, results);
    gpnpu_wait_store(0);
    uint32_t hash = 0;
    for (uint32_t i = 0; i < bytes / 4; i++)
        hash = (hash ^ hash >> 15 ^ results[i]) * 16777619;
    return hash;
}

static const gpnpu_descriptor *plain_flow(uint32_t bytes)
{
    gpnpu_barrier();
    gpnpu_tile(0, 0);
    return gpnpu_describe_flow(&descriptor, &(gpnpu_pattern){.element_bytes = 4,
                                                             .groups = {{pes, (int32_t)bytes}},
                                                             .inner = {{bytes / 4, 4}}});
}

static uint32_t hash_lrm(uint32_t bytes)
{
    bytes = (bytes + 3) / 4 * 4;
    gpnpu_drain(plain_flow(bytes), RESULTS, 0);
    return hash_ocm(RESULTS, pes * bytes);
}

static void reset_lrm(void)
{
    gpnpu_fill(plain_flow(DATA_BYTES / pes < LRM_BYTES ? DATA_BYTES / pes : LRM_BYTES), 0, 0);
    gpnpu_barrier();
}

static void write_indices(const gpnpu_pattern *pattern)
{
    gpnpu_lane_id(t0);
    for (uint32_t item = 0; item < pattern->repeat; item++) {
        gpnpu_lanes("mul t1, t0, $%0", GPNPU_X(next()));
        gpnpu_lanes("remu t1, t1, $%0", GPNPU_X(pattern->index_limit + 2));
        gpnpu_lanes("addi t1, t1, -1");
        gpnpu_lane_access(sw, t1, INDICES + 4 * item);
    }
    gpnpu_wait_array();
}

static uint32_t try_flow(void)
{
    gpnpu_pattern pattern = random_layout(false);
    bool drains = !below(3), is_indexed = !below(5);
    uint32_t size = pattern.element_bytes = 1u << below(3), elements = 1 + below(drains ? 9 : 40);
    add_dims(pattern.inner, elements);
    pattern.lrm_pitch = size * (elements + below(3));
    pattern.pad = next();
    int32_t span = add_strides(&pattern, pattern.inner, (int32_t)size, !drains);
    span = add_strides(&pattern, pattern.lanes, span, !drains);
    span = add_strides(&pattern, pattern.groups, span, !drains);
    if (is_indexed) {
        pattern.index_limit = 1 + below(drains ? 2 : 20);
        pattern.index_stride = drains ? 2 * span : (int32_t)below(100) - 30;
        write_indices(&pattern);
    }
    if (span > REACH && drains)
        return 0;
    uint32_t lrm = size * below(8), ocm = drains ? RESULTS + (uint32_t)span : random_operand();
    gpnpu_tile(lane_start, group_start);
    gpnpu_describe_flow(&descriptor, &pattern);
    if (is_indexed)
        (drains ? gpnpu_drain_indexed : gpnpu_fill_indexed)(&descriptor, ocm, lrm, INDICES);
    else
        (drains ? gpnpu_drain : gpnpu_fill)(&descriptor, ocm, lrm);
    return drains ? hash_ocm(RESULTS, 4 * (uint32_t)span)
                  : hash_lrm(lrm + pattern.repeat * pattern.lrm_pitch);
}

static uint32_t try_transfer(void)
{
    gpnpu_dma_shape shape = {1 + below(below(2) ? 20 : 150)};
    uint32_t external = shape.run_bytes, ocm = shape.run_bytes;
    for (uint32_t d = below(GPNPU_DMA_DIMS + 1); d-- > 0;) {
        external += below(2) * below(40);
        ocm += below(2) * below(40);
        shape.dims[d] = (gpnpu_dma_dim){1 + below(4), external, ocm};
        external *= shape.dims[d].count;
        ocm *= shape.dims[d].count;
    }
    gpnpu_describe_dma(&descriptor, &shape);
    gpnpu_dma_load(&descriptor, RESULTS + below(64), (char *)data + below(128));
    gpnpu_wait_load(0);
    gpnpu_dma_store(&descriptor, RESULTS + below(64), (char *)results + below(64));
    gpnpu_wait_store(0);
    uint32_t hash = 0;
    for (uint32_t i = 0; i < external / 4 + 17; i++)
        hash = hash * 31 + results[i];
    return hash ^ hash_ocm(RESULTS, ocm / 4 * 4 + 68);
}

static gpnpu_pattern table(gpnpu_pattern layout, uint32_t size, uint32_t columns, uint32_t depth)
{
    bool has_cut = below(4);
    layout.element_bytes = size;
    layout.pad = next() & 0x3f3f3f3f;
    add_dims(layout.inner, has_cut ? columns : columns * depth);
    if (has_cut)
        add_dims(layout.inner, depth);
    add_strides(&layout, layout.groups, add_strides(&layout, layout.inner, (int32_t)size, true),
                true);
    return layout;
}

static gpnpu_type stream_type_for(gpnpu_type lrm)
{
    if (!below(3))
        return lrm;
    if (!is_code(lrm) && below(2))
        return lrm == GPNPU_F32 && below(2) ? ANY(GPNPU_F16, GPNPU_BF16)
                                            : ANY(GPNPU_F8_E4M3, GPNPU_F8_E4M3_UZ, GPNPU_F8_E5M2,
                                                  GPNPU_F8_E5M2_UZ, GPNPU_F4_E2M1);
    return is_code(lrm) && bits_of(lrm) == 16 && below(2)
               ? ANY(GPNPU_U16, GPNPU_I16)
               : ANY(GPNPU_U8, GPNPU_I8, GPNPU_U4, GPNPU_I4, GPNPU_U2, GPNPU_I2);
}

static uint32_t requantize(gpnpu_pattern layout, const gpnpu_mac_shape *mac)
{
    bool floats = !is_code(mac->lrm_type) || mac->scales;
    gpnpu_type type = !floats && below(2) ? GPNPU_I32
                      : below(2)
                          ? GPNPU_F32
                          : ANY(GPNPU_U8, GPNPU_I8, GPNPU_U16, GPNPU_I16, GPNPU_F16, GPNPU_BF16);
    layout.lrm_pitch = bytes_of(type) * (mac->windows * mac->columns + below(2));
    gpnpu_pattern bias = table(layout, 4, mac->columns, 1),
                  scales = table(layout, 4, mac->columns, 1);
    gpnpu_requant_shape requant = {type,
                                   floats,
                                   below(2),
                                   mac->windows,
                                   mac->columns,
                                   .scale = 1.5f / (float)(1 << below(12)),
                                   .out_zero = zero_point(type),
                                   .clamps = !below(4),
                                   .min = -20.25f,
                                   .max = 90.5f,
                                   .bias = &bias,
                                   .scales = below(3) ? NULL : &scales};
    gpnpu_requant(gpnpu_describe_requant(&descriptor, &requant), random_operand(), 0,
                  random_operand());
    return hash_lrm(layout.repeat * layout.lrm_pitch);
}

static uint32_t try_mac(void)
{
    gpnpu_mac_shape mac = {
        ANY(GPNPU_U8, GPNPU_I8, GPNPU_U16, GPNPU_I16, GPNPU_F32, GPNPU_F16, GPNPU_BF16)};
    gpnpu_pattern layout = random_layout(true);
    bool is_scaled = !below(3);
    mac.stream_type = stream_type_for(mac.lrm_type);
    uint32_t size = bytes_of(mac.lrm_type), code = bytes_of(mac.stream_type);
    uint32_t per_element = 8 * code / bits_of(mac.stream_type),
             blocks = is_scaled ? 1 + below(3) : 1;
    uint32_t block = per_element * (1 + below(140 / size / blocks / per_element));
    mac.depth = blocks * block;
    mac.windows = 1 + below(2) * below(3);
    mac.window_pitch = size * below(4);
    mac.columns = 1 + below((is_scaled ? 32 : 64) / layout.repeat / mac.windows / (1 + below(3)));
    mac.lrm_zero = zero_point(mac.lrm_type);
    mac.stream_zero = zero_point(mac.stream_type);
    layout.lrm_pitch = size * (mac.depth + below(3));
    mac.scale_type =
        is_scaled ? ANY(GPNPU_F32, GPNPU_F16, GPNPU_BF16, GPNPU_F8_E4M3, GPNPU_F8_E8M0) : 0;
    gpnpu_pattern stream = table(layout, code, mac.columns, mac.depth / per_element);
    gpnpu_pattern zeros = table(layout, below(2) ? code : 4, mac.columns, blocks);
    gpnpu_pattern scales = table(layout, bytes_of(mac.scale_type), mac.columns, blocks);
    mac.stream = &stream;
    mac.zeros = is_code(mac.stream_type) && !below(3) ? &zeros : NULL;
    mac.scales = is_scaled ? &scales : NULL;
    mac.block = is_scaled ? block : 0;
    reset_lrm();
    gpnpu_tile(lane_start, group_start);
    gpnpu_scales(random_operand());
    for (uint32_t left = 1 + below(2), first = left; left; left--) {
        mac.clear = left == first;
        gpnpu_mac(gpnpu_describe_mac(&descriptor, &mac), random_operand(), size * below(8),
                  random_operand());
    }
    return requantize(layout, &mac);
}

static uint32_t number(const char *text)
{
    uint32_t value = 0;
    while (*text)
        value = 10 * value + (uint32_t)(*text++ - '0');
    return value;
}

int main(int count, char **arguments)
{
    uint32_t seed = number(arguments[count - 2]), steps = number(arguments[count - 1]);
    state = seed * 2654435761u + 1;
    pes = gpnpu_array_size() * gpnpu_array_size();
    /* Under an even seed each byte is near 0x3c or 0xbc, so that as any float it is moderate. */
    for (uint32_t i = 0; i < DATA_BYTES / 4; i++)
        data[i] = seed % 2 ? next() : (next() & 0x87878787) | 0x38383838;
    gpnpu_dma_load(gpnpu_describe_dma(&descriptor, &(gpnpu_dma_shape){DATA_BYTES}), 0, data);
    gpnpu_wait_load(0);
    for (uint32_t step = 0; step < steps; step++) {
        uint32_t kind = below(6);
        printf("%s %x\n",
               kind < 3   ? "mac"
               : kind < 5 ? "flow"
                          : "dma",
               kind < 3   ? try_mac()
               : kind < 5 ? try_flow()
                          : try_transfer());
    }
}
