/* The relational functions, and shuffles. True is 1 for a scalar, and -1 in a vector. */

#define TEST_VECTOR(N, T, name, ARGUMENTS) \
    MAP(N, SIGNED(T), name, (ARGUMENTS(T##N, )), -name(ARGUMENTS(, [i])))
#define TEST(T, name, ARGUMENTS, truth) \
    BUILTIN int name(ARGUMENTS(T, )) { return truth; } VECTORS(TEST_VECTOR, T, name, ARGUMENTS)

#define BUILTIN_isequal FLOATS(TEST, isequal, TWO, x == y)
#define BUILTIN_isnotequal FLOATS(TEST, isnotequal, TWO, x != y)
#define BUILTIN_isgreater FLOATS(TEST, isgreater, TWO, x > y)
#define BUILTIN_isgreaterequal FLOATS(TEST, isgreaterequal, TWO, x >= y)
#define BUILTIN_isless FLOATS(TEST, isless, TWO, x < y)
#define BUILTIN_islessequal FLOATS(TEST, islessequal, TWO, x <= y)
#define BUILTIN_islessgreater FLOATS(TEST, islessgreater, TWO, x < y || x > y)
#define BUILTIN_isordered FLOATS(TEST, isordered, TWO, x == x && y == y)
#define BUILTIN_isunordered FLOATS(TEST, isunordered, TWO, x != x || y != y)
#define BUILTIN_isfinite FLOATS(TEST, isfinite, ONE, npu_isfinite(x))
#define BUILTIN_isinf FLOATS(TEST, isinf, ONE, npu_abs(x) == INFINITY)
#define BUILTIN_isnan FLOATS(TEST, isnan, ONE, x != x)
#define BUILTIN_isnormal FLOATS(TEST, isnormal, ONE, npu_isfinite(x) && npu_abs(x) >= (sizeof x == 2 ? 0x1p-14f : FLT_MIN))
#define SIGN_BIT(T, name) TEST(T, name, ONE, BITS_OF(T, x) >> (BITS(T) - 1))
#define BUILTIN_signbit FLOATS(SIGN_BIT, signbit)

#define FOLD_VECTOR(N, T, name, op) BUILTIN int name(T##N x) { T r = x[0]; EACH(N) r op x[i]; return r < 0; }
#define FOLD(T, name, op) BUILTIN int name(T x) { return x < 0; } VECTORS(FOLD_VECTOR, T, name, op)
#define FOLDS(name, op) FOLD(char, name, op) FOLD(short, name, op) FOLD(int, name, op) FOLD(long, name, op)
#define BUILTIN_any FOLDS(any, |=)
#define BUILTIN_all FOLDS(all, &=)

#define BIT_SELECT(T, name) TERNARY(T, name, FROM_BITS(T, (BITS_OF(T, x) & ~BITS_OF(T, z)) | (BITS_OF(T, y) & BITS_OF(T, z))))
#define BUILTIN_bitselect NUMBERS(BIT_SELECT, bitselect)

#define SELECT_VECTOR(N, T, C) MAP(N, T, select, (T##N x, T##N y, JOIN(C, N) z), (SIGNED(T))z[i] < 0 ? y[i] : x[i])
#define SELECT_BY(T, C) BUILTIN T select(T x, T y, C z) { return z ? y : x; } VECTORS(SELECT_VECTOR, T, C)
#define SELECT(T, unused) SELECT_BY(T, SIGNED(T)) SELECT_BY(T, UNSIGNED(T))
#define BUILTIN_select NUMBERS(SELECT, )

/* From a vector of M elements to one of N. */
#define SHUFFLE(M, N, T) MAP(N, T, shuffle, (T##M x, JOIN(UNSIGNED(T), N) mask), x[mask[i] % M])
#define SHUFFLE2(M, N, T) \
    MAP(N, T, shuffle2, (T##M x, T##M y, JOIN(UNSIGNED(T), N) mask), mask[i] & M ? y[mask[i] % M] : x[mask[i] % M])
#define SHUFFLES_FROM(M, T, X) X(M, 2, T) X(M, 4, T) X(M, 8, T) X(M, 16, T)
#define SHUFFLES(T, X) SHUFFLES_FROM(2, T, X) SHUFFLES_FROM(4, T, X) SHUFFLES_FROM(8, T, X) SHUFFLES_FROM(16, T, X)
#define BUILTIN_shuffle NUMBERS(SHUFFLES, SHUFFLE)
#define BUILTIN_shuffle2 NUMBERS(SHUFFLES, SHUFFLE2)
