/* Vector loads and stores, atomics, and copies by a whole work-group. */

/* An aligned vector of 3 takes the room of 4. */
#define PITCH(N, aligned) (aligned && COUNT(N) == 3 ? 4 : COUNT(N))

#define LOAD(space, R, T, name, N, aligned) \
    BUILTIN R##N name(size_t offset, const space T *p) \
    { R##N r; EACH(COUNT(N)) ELEMENT(N, r) = p[offset * PITCH(N, aligned) + i]; return r; }
#define STORE(space, V, T, name, N, aligned, stored) \
    BUILTIN void name(V##N x, size_t offset, space T *p) \
    { EACH(COUNT(N)) { V one = ELEMENT(N, x); p[offset * PITCH(N, aligned) + i] = stored; } }
#define LOADS(T, name, N) ALL_SPACES(LOAD, T, T, name, N, false)
#define STORES(T, name, N) WRITABLE_SPACES(STORE, T, T, name, N, false, one)
#define HALF_STORES(name, N, aligned, mode) \
    WRITABLE_SPACES(STORE, float, half, name, N, aligned, TO_FLOAT(half, float, one, false, mode))

#define FAMILY_vload(name, N, saturate, mode) NUMBERS(LOADS, name, N)
#define FAMILY_vstore(name, N, saturate, mode) NUMBERS(STORES, name, N)
#define FAMILY_vload_half(name, N, saturate, mode) ALL_SPACES(LOAD, float, half, name, N, false)
#define FAMILY_vloada_half(name, N, saturate, mode) ALL_SPACES(LOAD, float, half, name, N, true)
#define FAMILY_vstore_half(name, N, saturate, mode) HALF_STORES(name, N, false, mode)
#define FAMILY_vstorea_half(name, N, saturate, mode) HALF_STORES(name, N, true, mode)

#define ATOMIC_IN(space, T, name, parameters, result) \
    BUILTIN T name(volatile space T *p JOIN(WITH_, parameters)(T)) { return result; }
#define WITH_NOTHING(T)
#define WITH_X(T) , T x
#define WITH_X_AND_Y(T) , T x, T y
#define ATOMIC(T, ...) ATOMIC_IN(global, T, __VA_ARGS__) ATOMIC_IN(local, T, __VA_ARGS__)
#define FETCH(name, op) WORDS(ATOMIC, name, X, __atomic_fetch_##op(p, x, __ATOMIC_RELAXED))
#define COUNTING(name, by) WORDS(ATOMIC, name, NOTHING, __atomic_fetch_add(p, by, __ATOMIC_RELAXED))
#define EXCHANGE(name) WORDS(ATOMIC, name, X, __atomic_exchange_n(p, x, __ATOMIC_RELAXED))
#define COMPARE_EXCHANGE(name) WORDS(ATOMIC, name, X_AND_Y, \
    (__atomic_compare_exchange_n(p, &x, y, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED), x))
#define EXCHANGE_FLOAT(space) \
    ATOMIC_IN(space, float, atomic_xchg, X, as_float(atomic_xchg((volatile space int *)p, as_int(x))))

#define BUILTIN_atomic_add FETCH(atomic_add, add)
#define BUILTIN_atomic_sub FETCH(atomic_sub, sub)
#define BUILTIN_atomic_min FETCH(atomic_min, min)
#define BUILTIN_atomic_max FETCH(atomic_max, max)
#define BUILTIN_atomic_and FETCH(atomic_and, and)
#define BUILTIN_atomic_or FETCH(atomic_or, or)
#define BUILTIN_atomic_xor FETCH(atomic_xor, xor)
#define BUILTIN_atomic_inc COUNTING(atomic_inc, 1)
#define BUILTIN_atomic_dec COUNTING(atomic_dec, -1)
#define BUILTIN_atomic_cmpxchg COMPARE_EXCHANGE(atomic_cmpxchg)
#define BUILTIN_atom_add FETCH(atom_add, add)
#define BUILTIN_atom_sub FETCH(atom_sub, sub)
#define BUILTIN_atom_min FETCH(atom_min, min)
#define BUILTIN_atom_max FETCH(atom_max, max)
#define BUILTIN_atom_and FETCH(atom_and, and)
#define BUILTIN_atom_or FETCH(atom_or, or)
#define BUILTIN_atom_xor FETCH(atom_xor, xor)
#define BUILTIN_atom_inc COUNTING(atom_inc, 1)
#define BUILTIN_atom_dec COUNTING(atom_dec, -1)
#define BUILTIN_atom_cmpxchg COMPARE_EXCHANGE(atom_cmpxchg)
#define BUILTIN_atom_xchg EXCHANGE(atom_xchg)
#define BUILTIN_atomic_xchg EXCHANGE(atomic_xchg) EXCHANGE_FLOAT(global) EXCHANGE_FLOAT(local)

/* The work-items share the elements, and copy them at once. Waiting is then a barrier. */
#define WITH_STRIDE size_t stride,
#define GROUP_COPY(V, name, to_space, from_space, STRIDE, to_step, from_step) \
    BUILTIN event_t name(to_space V *to, const from_space V *from, size_t count, STRIDE event_t event) \
    { \
        for (size_t i = npu_place_in_group(); i < count; i += npu_group_items()) \
            to[i * to_step] = from[i * from_step]; \
        return event; \
    }
#define PLAIN_COPIES(N, T, name) \
    GROUP_COPY(T##N, name, local, global, , 1, 1) GROUP_COPY(T##N, name, global, local, , 1, 1)
#define STRIDED_COPIES(N, T, name) \
    GROUP_COPY(T##N, name, local, global, WITH_STRIDE, 1, stride) \
    GROUP_COPY(T##N, name, global, local, WITH_STRIDE, stride, 1)
#define PREFETCH(N, T, name) BUILTIN void name(const global T##N *p, size_t count) {}
#define EVERY_WIDTH(T, X, name) X(, T, name) VECTORS(X, T, name)

#define BUILTIN_async_work_group_copy NUMBERS(EVERY_WIDTH, PLAIN_COPIES, async_work_group_copy)
#define BUILTIN_async_work_group_strided_copy NUMBERS(EVERY_WIDTH, STRIDED_COPIES, async_work_group_strided_copy)
#define BUILTIN_prefetch NUMBERS(EVERY_WIDTH, PREFETCH, prefetch)

/* Some versions of clang declare it with a generic pointer, which OpenCL C 1.2 cannot spell. */
#define BUILTIN_wait_group_events \
    BUILTIN void wait_group_events(int count, event_t *events) { npu_barrier(CLK_GLOBAL_MEM_FENCE); } \
    __attribute__((always_inline)) void _Z17wait_group_eventsiPU9CLgeneric9ocl_event( \
        int count, event_t __attribute__((address_space(4))) *events) { npu_barrier(CLK_GLOBAL_MEM_FENCE); }
