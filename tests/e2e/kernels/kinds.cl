/* Kernels of many kinds, whose results must be PoCL's. */

kernel void saxpy(global const float *x, global float *y, float a, int n)
{
    int i = get_global_id(0);
    if (i < n)
        y[i] += a * x[i];
}

kernel void ids(global uint *out)
{
    size_t place = 0;
    for (int d = 2; d >= 0; d--)
        place = place * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    for (uint d = 0; d < 3; d++)
        out[place * 3 + d] = get_global_id(d) | get_local_id(d) << 8 | get_group_id(d) << 12 |
                             get_local_size(d) << 16 | get_num_groups(d) << 20 |
                             get_work_dim() << 24;
}

kernel void reduce(global const int *x, global int *sums, local int *partial)
{
    size_t me = get_local_id(0);
    partial[me] = x[get_global_id(0)];
    for (size_t span = get_local_size(0) / 2; span; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span)
            partial[me] += partial[me + span];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}

kernel void scan(global int *x, local int *restrict a, local int *restrict b)
{
    int me = get_local_id(0);
    a[me] = x[get_global_id(0)];
    for (int step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        b[me] = a[me] + (me >= step ? a[me - step] : 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        a[me] = b[me];
    }
    x[get_global_id(0)] = a[me];
}

kernel void histogram(global const uchar *x, global uint *counts, int n)
{
    local uint bins[256];
    for (int i = get_local_id(0); i < 256; i += get_local_size(0))
        bins[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&bins[x[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < 256; i += get_local_size(0))
        atomic_add(&counts[i], bins[i]);
}

kernel void stencil(global const float *in, global float *out, constant float *taps)
{
    int2 size = (int2)(get_global_size(0), get_global_size(1));
    int2 here = (int2)(get_global_id(0), get_global_id(1));
    float sum = 0;
    for (int k = 0; k < 9; k++) {
        int2 at = clamp(here + (int2)(k % 3, k / 3) - 1, (int2)0, size - 1);
        sum += taps[k] * in[at.y * size.x + at.x];
    }
    out[here.y * size.x + here.x] = sum;
}

__attribute__((reqd_work_group_size(8, 8, 1)))
kernel void matmul(global const float *a, global const float *b, global float *c, int depth)
{
    local float left[8][8], right[8][8];
    int x = get_local_id(0), y = get_local_id(1), n = get_global_size(0);
    float sum = 0;
    for (int k = 0; k < depth; k += 8) {
        left[y][x] = a[get_global_id(1) * depth + k + x];
        right[y][x] = b[(k + y) * n + get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 8; i++)
            sum += left[y][i] * right[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[get_global_id(1) * n + get_global_id(0)] = sum;
}

kernel void bitonic_sort(global int *keys)
{
    size_t me = get_local_id(0), n = get_local_size(0);
    keys += get_group_id(0) * n;
    for (size_t run = 2; run <= n; run *= 2)
        for (size_t span = run / 2; span; span /= 2) {
            size_t other = me ^ span;
            if (other > me && (keys[me] > keys[other]) == !(me & run)) {
                int kept = keys[me];
                keys[me] = keys[other];
                keys[other] = kept;
            }
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
}

kernel void private_sort(global short *rows)
{
    short row[13];
    rows += get_global_id(0) * 13;
    for (int i = 0; i < 13; i++) {
        int k = i;
        for (; k && row[k - 1] > rows[i]; k--)
            row[k] = row[k - 1];
        row[k] = rows[i];
    }
    for (int i = 0; i < 13; i++)
        rows[i] = row[i];
}

kernel void collatz(global uint *steps)
{
    uint count = 0;
    for (ulong n = get_global_id(0) + 1; n != 1; count++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}

kernel void mandelbrot(global uchar *image)
{
    int cx = get_global_id(0) * 192 - 8192, cy = get_global_id(1) * 256 - 4096, x = 0, y = 0;
    int i = 0;
    for (; i < 100 && abs(x) < 8192 && abs(y) < 8192; i++) {
        int next = ((x * x - y * y) >> 12) + cx;
        y = (x * y >> 11) + cy;
        x = next;
    }
    image[get_global_id(1) * get_global_size(0) + get_global_id(0)] = i;
}

kernel void int8_dot(global const char16 *a, global const char16 *b, global char4 *out, int4 bias)
{
    size_t i = get_global_id(0);
    int16 p = convert_int16(a[i]) * convert_int16(b[i]);
    out[i] = convert_char4_sat((p.lo.lo + p.lo.hi + p.hi.even + p.hi.odd + bias) >> 7);
}

kernel void transpose(global const ushort *in, global ushort *out)
{
    local ushort tile[16][17];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * 16 + y) * get_global_size(1) + get_group_id(1) * 16 + x] = tile[x][y];
}

kernel void sparse_product(global const int *starts, global const int *columns,
                           global const float *values, global const float *x, global float *y)
{
    size_t row = get_global_id(0);
    for (int k = starts[row]; k < starts[row + 1]; k++)
        y[row] += values[k] * x[columns[k]];
}

kernel void binary_search(global const int *sorted, int n, global int *keys)
{
    int low = 0, key = keys[get_global_id(0)];
    while (low < n) {
        int middle = hadd(low, n);
        if (sorted[middle] == key) {
            keys[get_global_id(0)] = middle;
            return;
        }
        if (sorted[middle] < key)
            low = middle + 1;
        else
            n = middle;
    }
    keys[get_global_id(0)] = -1;
}

kernel void nbody(global const float4 *bodies, global float3 *forces)
{
    float3 force = 0, mine = bodies[get_global_id(0)].xyz;
    for (size_t k = 0; k < get_global_size(0); k++) {
        float3 apart = bodies[k].xyz - mine;
        force += bodies[k].w * normalize(apart) / (dot(apart, apart) + 0.1f);
    }
    vstore4((float4)(force, 0), get_global_id(0), (global float *)forces);
}

kernel void softmax(global float *rows, int n)
{
    rows += get_global_id(0) * n;
    float top = -INFINITY, sum = 0;
    for (int i = 0; i < n; i++)
        top = fmax(top, rows[i]);
    for (int i = 0; i < n; i++)
        sum += rows[i] = exp(rows[i] - top);
    for (int i = 0; i < n; i++)
        rows[i] /= sum;
}

kernel void fft(global float2 *signals)
{
    local float2 work[64];
    uint me = get_local_id(0);
    event_t copy = async_work_group_copy(work, signals + get_group_id(0) * 64, 64, 0);
    wait_group_events(1, &copy);
    for (uint span = 32; span; span /= 2) {
        uint k = me % span, i = 2 * (me - k) + k;
        float2 a = work[i], b = work[i + span], d = a - b;
        float c, s = sincos(-M_PI_F * k / span, &c);
        work[i] = a + b;
        work[i + span] = (float2)(d.x * c - d.y * s, d.x * s + d.y * c);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    copy = async_work_group_strided_copy(signals + get_group_id(0) * 64, work, 64, 1, 0);
    wait_group_events(1, &copy);
}

kernel void half_storage(global const half *in, global half *out)
{
    size_t i = get_global_id(0);
    float4 x = vload_half4(i, in) * 1.37f;
    vstore_half4_rtz(x, 2 * i, out);
    vstore_half2_rtp(x.lo, 4 * i + 2, out);
    vstore_half_rtn(x.z, 8 * i + 6, out);
    vstore_half(x.w, 8 * i + 7, out);
}

kernel void hash64(global ulong *x, ulong seed)
{
    ulong h = x[get_global_id(0)] ^ seed;
    h = rotate(h * 0x9e3779b97f4a7c15ul, h) + mul_hi(h, seed);
    x[get_global_id(0)] = h / (get_global_id(0) + 3) + (long)h % 1000003 + (ulong)(float)(h >> 9);
}

constant uint crc_table[16] = {
    0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
    0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c, 0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};

kernel void crc(global const uchar *bytes, global uint *sums)
{
    uint sum = ~0u;
    for (size_t i = get_global_id(0); i < 4096; i += get_global_size(0)) {
        sum ^= bytes[i];
        sum = sum >> 4 ^ crc_table[sum & 15];
        sum = sum >> 4 ^ crc_table[sum & 15];
    }
    sums[get_global_id(0)] = ~sum;
}

__attribute__((noinline)) int gcd(int a, int b)
{
    while (b) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

__attribute__((noinline)) int lcm(int a, int b)
{
    return a && b ? a / gcd(a, b) * b : 0;
}

kernel void interpreter(global const uchar *code, global int *state)
{
    size_t i = get_global_id(0);
    int x = state[i];
    for (int step = 0; step < 8; step++)
        switch (code[i * 8 + step] % 7) {
        case 0: x += 17; break;
        case 1: x = gcd(x, 360); break;
        case 2: x = lcm(x % 50, 12); break;
        case 3: x ^= x >> 3; break;
        case 4: x = popcount(x) - clz(x); break;
        case 5: step++; break;
        default: x *= -3;
        }
    state[i] = x;
}

kernel void atomics(global const int *x, global int *out)
{
    int mine = x[get_global_id(0)], seen = out[6], expected;
    atomic_min(&out[0], mine);
    atomic_max((global uint *)&out[1], mine);
    atomic_xor(&out[2], mine);
    atomic_sub(&out[3], mine);
    atomic_or(&out[4], 1 << (mine & 15));
    atomic_and(&out[5], ~(1 << (mine & 15)));
    do {
        expected = seen;
        seen = atomic_cmpxchg(&out[6], expected, as_int(as_float(expected) + mine % 8));
    } while (seen != expected);
    atomic_dec(&out[7]);
    atomic_add(&out[8], atomic_xchg(&out[9], 5));
}

typedef struct {
    char tag;
    float scale;
    short offsets[3];
    long big;
} Settings;

kernel void structs(global Settings *all, Settings given, uchar small, float2 pair)
{
    Settings mine = all[get_global_id(0)];
    mine.tag += given.tag + small;
    mine.scale = given.scale * pair.y + pair.x;
    mine.offsets[get_global_id(0) % 3] = given.offsets[get_global_id(0) % 3];
    mine.big -= given.big;
    all[get_global_id(0)] = mine;
}

kernel void swizzle(global const uchar *rgb, global uchar8 *out)
{
    size_t i = get_global_id(0);
    uchar3 pixel = vload3(i, rgb);
    uchar4 wide = (uchar4)(pixel.zyx, any(pixel > (uchar)200));
    uchar8 order = (uchar8)(wide, wide.wzyx / (uchar)3);
    out[i] = select(shuffle2(wide, ~wide, order), add_sat(order, (uchar8)100), order > (uchar)128);
}
