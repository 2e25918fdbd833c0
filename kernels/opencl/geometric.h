/* The geometric functions. Each works on a float4, in which missing elements are zero. */

#define PADDED(x) (float4)(x, 0, 0, 0)
#define PADDED2(v) (float4)(v.x, v.y, 0, 0)
#define PADDED3(v) (float4)(v.x, v.y, v.z, 0)
#define PADDED4(v) (float4)(v.x, v.y, v.z, v.w)
#define CUT(T, v) (T)v.x
#define CUT2(T, v) (T)(v.x, v.y)
#define CUT3(T, v) (T)(v.x, v.y, v.z)
#define CUT4(T, v) (T)(v.x, v.y, v.z, v.w)

/* `count` is a constant, so the padding costs nothing. */
HELPER __attribute__((always_inline)) float npu_dot(float4 a, float4 b, int count)
{
    float sum = a.x * b.x;
    EACH(count - 1) sum = npu_fma(a[i + 1], b[i + 1], sum);
    return sum;
}

HELPER __attribute__((always_inline)) float npu_largest(float4 a, int count)
{
    float largest = npu_abs(a.x);
    EACH(count - 1) largest = npu_max(largest, npu_abs(a[i + 1]));
    return largest;
}

HELPER __attribute__((always_inline)) float npu_length(float4 a, int count, bool careful)
{
    float scale = careful ? npu_square_scale(npu_largest(a, count)) : 1;
    return npu_sqrt(npu_dot(a * scale, a * scale, count)) / scale;
}

HELPER __attribute__((always_inline)) float4 npu_normalize(float4 a, int count, bool careful)
{
    float largest = careful ? npu_largest(a, count) : 1;
    if (largest == INFINITY)
        EACH(count) a[i] = npu_abs(a[i]) == INFINITY ? npu_copysign(1, a[i]) : 0 * a[i];
    a *= npu_square_scale(largest == INFINITY ? 1 : largest);
    float length = npu_length(a, count, false);
    return length == 0 ? a : a * (1 / length);
}

#define GEOMETRIC(T, X, ...) X(, 1, T, __VA_ARGS__) X(2, 2, T, __VA_ARGS__) X(3, 3, T, __VA_ARGS__) X(4, 4, T, __VA_ARGS__)
#define DOT(N, count, T, name) BUILTIN T name(T##N a, T##N b) { return npu_dot(PADDED##N(a), PADDED##N(b), count); }
#define LENGTH(N, count, T, name, careful) BUILTIN T name(T##N a) { return npu_length(PADDED##N(a), count, careful); }
#define DISTANCE(N, count, T, name, careful) \
    BUILTIN T name(T##N a, T##N b) { return npu_length(PADDED##N(a) - PADDED##N(b), count, careful); }
#define NORMALIZE(N, count, T, name, careful) \
    BUILTIN T##N name(T##N a) { float4 r = npu_normalize(PADDED##N(a), count, careful); return CUT##N(T##N, r); }
#define CROSS(T, N) \
    BUILTIN T##N cross(T##N a, T##N b) \
    { \
        float4 u = PADDED3(a), v = PADDED3(b), r = (float4)(u.yzx * v.zxy - u.zxy * v.yzx, 0); \
        return CUT##N(T##N, r); \
    }

#define BUILTIN_dot FLOATS(GEOMETRIC, DOT, dot)
#define BUILTIN_length FLOATS(GEOMETRIC, LENGTH, length, true)
#define BUILTIN_distance FLOATS(GEOMETRIC, DISTANCE, distance, true)
#define BUILTIN_normalize FLOATS(GEOMETRIC, NORMALIZE, normalize, true)
#define BUILTIN_fast_length GEOMETRIC(float, LENGTH, fast_length, false)
#define BUILTIN_fast_distance GEOMETRIC(float, DISTANCE, fast_distance, false)
#define BUILTIN_fast_normalize GEOMETRIC(float, NORMALIZE, fast_normalize, false)
#define BUILTIN_cross FLOATS(CROSS, 3) FLOATS(CROSS, 4)
