/* What kernels from Python share. A TEC is 8 work-items. Each holds every scalar, and of a vector
 * the lanes whose number modulo 8 is its own. They pass data through memory with no barrier, so
 * they must stay in step: outside TEC_APART functions, no branch may depend on a vector. */
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define TEC_INLINE static __attribute__((always_inline, nodebug))
#define TEC_APART static __attribute__((noinline))
#define TEC_AS(type, x) __builtin_astype(x, type)
#define TEC_CSR(number)                                                                            \
    ({                                                                                             \
        uint x;                                                                                    \
        __asm__("csrr %0, " #number : "=r"(x));                                                    \
        x;                                                                                         \
    })
#define TEC_OCM ((local uchar *)0xE0000000)

/* Inactive lanes load and store at tec_sink. */
#define TEC_PROLOGUE                                                                               \
    const int tec_lane = TEC_CSR(0xcc4) & 7, tec_id = TEC_CSR(0xcc0) >> 3;                         \
    local uchar *const tec_scratch =                                                               \
        TEC_OCM + TEC_SHARED_BYTES + (TEC_GROUP > 1 ? tec_id * TEC_BYTES : 0);                     \
    local uchar *const tec_own = tec_scratch + TEC_SCRATCH_BYTES;                                  \
    uint tec_sink;

/* The compiler does not know that other PEs store too. */
#define TEC_ORDER __asm__ volatile("" ::: "memory")
#define TEC_BARRIER __asm__ volatile("fence\nbarrier" ::: "memory")

#if TEC_INSTRUMENTED
#define TEC_MARKER(marker, text)                                                                   \
    constant volatile struct {                                                                     \
        uint number;                                                                               \
        constant char *name;                                                                       \
    } marker __attribute__((section(".gpnpu.regions"))) = {0, text};
#define TEC_REGION(number) __asm__ volatile("region %0" ::"r"(number) : "memory")
#else
#define TEC_MARKER(marker, text)
#define TEC_REGION(number)
#endif

/* The hints that sim/lockstep/races.c describes. */
#if TEC_CHECK
#define TEC_HINT(code, x) __asm__ volatile("slti zero, %0, " #code ::"r"(x) : "memory")
#define TEC_GUARD(start, bytes) __asm__ volatile("slt zero, %0, %1" ::"r"(start), "r"(bytes))
#define TEC_REQUIRE_BELOW(x, limit) __asm__ volatile("sltu zero, %0, %1" ::"r"(x), "r"(limit))
#else
#define TEC_HINT(code, x)
#define TEC_GUARD(start, bytes)
#define TEC_REQUIRE_BELOW(x, limit)
#endif
#if TEC_CHECK > 1
#define TEC_IN_BOUNDS(x) TEC_HINT(5, x)
#else
#define TEC_IN_BOUNDS(x)
#endif
#define TEC_IS_THREAD(id) TEC_HINT(0, id)
#define TEC_COPY_BEGINS(event) TEC_HINT(1, event)
#define TEC_COPY_ENDS TEC_HINT(2, 0)
#define TEC_WAIT(event) TEC_HINT(3, event)
#define TEC_DIVISOR(x) TEC_HINT(4, x)

#ifndef TEC_NULLS
#define TEC_NULLS 0ul
#endif
#define TEC_LOCAL_BYTES (TEC_SHARED_BYTES + TEC_GROUP * TEC_BYTES)
#define TEC_KERNEL kernel __attribute__((reqd_work_group_size(8 * TEC_GROUP, 1, 1)))
#define TEC_START                                                                                  \
    {                                                                                              \
        TEC_PROLOGUE TEC_IS_THREAD(tec_id);                                                        \
        TEC_GUARDS                                                                                 \
    }

/* For an entry function on the control core. */
void gpnpu_matmul(void *c, void *a, void *b, int m, int n, int k, int type);
void gpnpu_launch(uint entry, void *argument, uint items, uint group_items, uint local_bytes);
#define TEC_LAUNCH(start, ...)                                                                     \
    ({                                                                                             \
        struct start given = {__VA_ARGS__};                                                        \
        uint entry;                                                                                \
        __asm__("la %0, " #start : "=r"(entry));                                                   \
        gpnpu_launch(entry, &given, 8 * TEC_COUNT, 8 * TEC_GROUP, TEC_LOCAL_BYTES);                \
    })

/* Keeps the compiler from making a branch of what is computed from x. */
TEC_INLINE uint tec_opaque(uint x)
{
    __asm__("" : "+r"(x));
    return x;
}
TEC_INLINE uint tec_pick(uint on, uint a, uint b)
{
    return b ^ ((a ^ b) & tec_opaque(-on));
}

#define TEC_BINARY(type, name, in, text)                                                           \
    TEC_INLINE type name(type a, type b)                                                           \
    {                                                                                              \
        type x;                                                                                    \
        __asm__(text : "=" in(x) : in(a), in(b));                                                  \
        return x;                                                                                  \
    }
TEC_BINARY(int, tec_min, "r", "min %0, %1, %2")
TEC_BINARY(int, tec_max, "r", "max %0, %1, %2")
TEC_BINARY(uint, tec_minu, "r", "minu %0, %1, %2")
TEC_BINARY(uint, tec_maxu, "r", "maxu %0, %1, %2")
TEC_BINARY(int, tec_div, "r", "div %0, %1, %2")
TEC_BINARY(uint, tec_divu, "r", "divu %0, %1, %2")
/* The alignment is a second statement, so that LLVM allows for the prefix's four bytes. */
TEC_BINARY(float, tec_fmin, "f", "@all fminm.s %0, %1, %2\n.p2align 2")
TEC_BINARY(float, tec_fmax, "f", "@all fmaxm.s %0, %1, %2\n.p2align 2")

#define TEC_UNARY(result, name, out, type, in, text)                                               \
    TEC_INLINE result name(type a)                                                                 \
    {                                                                                              \
        result x;                                                                                  \
        __asm__(text : "=" out(x) : in(a));                                                        \
        return x;                                                                                  \
    }
#define TEC_REAL(name, text) TEC_UNARY(float, name, "f", float, "f", "@all " text "\n.p2align 2")
TEC_REAL(tec_exp, "fexp.s %0, %1")
TEC_REAL(tec_log, "flog.s %0, %1")
TEC_REAL(tec_rint, "fround.s %0, %1, rne")
TEC_REAL(tec_floor, "fround.s %0, %1, rdn")
TEC_REAL(tec_ceil, "fround.s %0, %1, rup")
TEC_UNARY(int, tec_clz, "r", uint, "r", "clz %0, %1")
TEC_UNARY(int, tec_cut, "r", float, "f", "fcvt.w.s %0, %1, rtz")
TEC_UNARY(uint, tec_cutu, "r", float, "f", "fcvt.wu.s %0, %1, rtz")

TEC_INLINE int tec_to_int(float x)
{
    return tec_pick(x == x, tec_cut(x), 0);
}
TEC_INLINE uint tec_to_uint(float x)
{
    return tec_pick(x > 0, tec_cutu(x), tec_to_int(x));
}
TEC_INLINE float tec_from_bf16(ushort x)
{
    return TEC_AS(float, (uint)x << 16);
}

TEC_INLINE ushort tec_to_bf16(float x)
{
    uint bits = TEC_AS(uint, x);
    return tec_pick(x == x, (bits + 0x7fff + (bits >> 16 & 1)) >> 16, 0x7fc0);
}

TEC_INLINE int tec_saturate(long x)
{
    int high = tec_opaque(x >> 32), low = x;
    return tec_pick(high == low >> 31, low, high >> 31 ^ 0x7fffffff);
}

TEC_INLINE uint tec_saturateu(long x)
{
    int high = tec_opaque(x >> 32);
    return tec_pick(high == 0, x, ~(high >> 31));
}

/* A vector's shifts take any count, where a scalar's take it modulo 32. */
TEC_INLINE uint tec_shl(uint x, uint n)
{
    return tec_pick(n < 32, x << n, 0);
}
TEC_INLINE int tec_shr(int x, uint n)
{
    return x >> tec_minu(n, 31);
}
TEC_INLINE uint tec_shru(uint x, uint n)
{
    return tec_pick(n < 32, x >> n, 0);
}

/* 1 if x >> n, which is `floor`, should go up to round to the nearest even. */
TEC_INLINE uint tec_rounds_up(uint x, uint n, uint floor)
{
    uint rest = tec_pick(n - 1 < 32, x << (32 - n), 0);
    return (rest | (floor & 1)) > 0x80000000;
}

TEC_INLINE uint tec_reverse(uint x)
{
    x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
    x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
    return __builtin_bswap32((x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4);
}
