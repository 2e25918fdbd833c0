/* How one expression becomes a function's overloads for many types and vector widths. */

#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static __attribute__((overloadable))

/* Each calls X(width or type, ...). A scalar's width is empty. */
#define VECTORS(X, ...) \
    X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(8, __VA_ARGS__) X(16, __VA_ARGS__)
#define FLOATS(X, ...) X(float, __VA_ARGS__) X(half, __VA_ARGS__)
#define WORDS(X, ...) X(int, __VA_ARGS__) X(uint, __VA_ARGS__)
#define NARROW(X, ...) \
    X(char, __VA_ARGS__) X(uchar, __VA_ARGS__) X(short, __VA_ARGS__) X(ushort, __VA_ARGS__) \
    WORDS(X, __VA_ARGS__)
#define INTEGERS(X, ...) NARROW(X, __VA_ARGS__) X(long, __VA_ARGS__) X(ulong, __VA_ARGS__)
#define NUMBERS(X, ...) INTEGERS(X, __VA_ARGS__) FLOATS(X, __VA_ARGS__)
#define WRITABLE_SPACES(X, ...) X(global, __VA_ARGS__) X(local, __VA_ARGS__) X(private, __VA_ARGS__)
#define ALL_SPACES(X, ...) WRITABLE_SPACES(X, __VA_ARGS__) X(constant, __VA_ARGS__)

#define JOIN(a, b) JOIN_(a, b)
#define JOIN_(a, b) a##b

/* The integers as wide as T. */
#define SIGNED(T) SIGNED_##T
#define UNSIGNED(T) JOIN(u, SIGNED(T))
#define SIGNED_char char
#define SIGNED_uchar char
#define SIGNED_short short
#define SIGNED_ushort short
#define SIGNED_half short
#define SIGNED_int int
#define SIGNED_uint int
#define SIGNED_float int
#define SIGNED_long long
#define SIGNED_ulong long

#define BITS(T) (8 * (int)sizeof(T))
#define IS_FLOAT(T) ((T)0.5f != 0)
#define IS_SIGNED(T) ((T)-1 < 0)
/* Of an integer type, as a ulong and as a long. */
#define GREATEST(T) (~0ul >> (64 - BITS(T) + IS_SIGNED(T)))
#define LEAST(T) (IS_SIGNED(T) ? -(long)GREATEST(T) - 1 : 0)
#define BITS_OF(T, x) __builtin_astype(x, UNSIGNED(T))
#define FROM_BITS(T, bits) __builtin_astype((UNSIGNED(T))(bits), T)

#define EACH(N) _Pragma("unroll") for (int i = 0; i < N; i++)

/* A vector overload whose element i is `element`. */
#define MAP(N, R, name, parameters, element) \
    BUILTIN JOIN(R, N) name parameters { JOIN(R, N) r; EACH(N) r[i] = element; return r; }
#define MAP_1(N, R, name, A) MAP(N, R, name, (JOIN(A, N) x), name(x[i]))
#define MAP_2(N, R, name, A, B) MAP(N, R, name, (JOIN(A, N) x, JOIN(B, N) y), name(x[i], y[i]))
#define MAP_3(N, R, name, A) \
    MAP(N, R, name, (A##N x, A##N y, A##N z), name(x[i], y[i], z[i]))

/* A function of x, y and z, for a scalar and for every vector. */
#define DEFINE_1(R, name, A, result) \
    BUILTIN R name(A x) { return result; } VECTORS(MAP_1, R, name, A)
#define DEFINE_2(R, name, A, B, result) \
    BUILTIN R name(A x, B y) { return result; } VECTORS(MAP_2, R, name, A, B)
#define UNARY(T, name, result) DEFINE_1(T, name, T, result)
#define BINARY(T, name, result) DEFINE_2(T, name, T, T, result)
#define TERNARY(T, name, result) \
    BUILTIN T name(T x, T y, T z) { return result; } VECTORS(MAP_3, T, name, T)

/* Further overloads, in which a vector meets scalars. */
#define MAP_VS(N, T, name, S) MAP(N, T, name, (T##N x, S y), name(x[i], y))
#define MAP_SV(N, T, name) MAP(N, T, name, (T x, T##N y), name(x, y[i]))
#define MAP_VSS(N, T, name) MAP(N, T, name, (T##N x, T y, T z), name(x[i], y, z))
#define MAP_VVS(N, T, name) MAP(N, T, name, (T##N x, T##N y, T z), name(x[i], y[i], z))
#define MAP_SSV(N, T, name) MAP(N, T, name, (T x, T y, T##N z), name(x, y, z[i]))
#define WITH_SCALAR(T, name) VECTORS(MAP_VS, T, name, T)
#define WITH_SCALARS(T, shape, name) VECTORS(MAP_##shape, T, name)
