/* Intrinsics for C on the control core. The manual's isa.md says what each instruction does.
 * They are written in the array's assembly syntax, so they need `gpnpu cc`. */
#ifndef GPNPU_DEVICE_H
#define GPNPU_DEVICE_H

#include <gpnpu_descriptor.h>

#define GPNPU_INLINE static inline __attribute__((always_inline, nodebug))
#define GPNPU_ASM(text, ...) __asm__ volatile(text::__VA_ARGS__ : "memory")

/* ---- The machine ---- */

#define GPNPU_CSR(number)                                                                          \
    __extension__({                                                                                \
        uint32_t gpnpu_value;                                                                      \
        __asm__ volatile("csrr %0, " #number : "=r"(gpnpu_value)::"memory");                       \
        gpnpu_value;                                                                               \
    })

#define gpnpu_array_size() GPNPU_CSR(0xfc0)
#define gpnpu_macs_per_pe() GPNPU_CSR(0xfc1)
#define gpnpu_lrm_bytes() GPNPU_CSR(0xfc2)
#define gpnpu_ocm_bytes() GPNPU_CSR(0xfc3)
#define gpnpu_core_count() GPNPU_CSR(0xfc4)
#define gpnpu_core_index() GPNPU_CSR(mhartid)

/* It does not wait for the array or for transfers. */
GPNPU_INLINE uint64_t gpnpu_cycles(void)
{
    for (;;) {
        uint32_t high = GPNPU_CSR(cycleh), low = GPNPU_CSR(cycle);
        if (high == GPNPU_CSR(cycleh))
            return (uint64_t)high << 32 | low;
    }
}

/* Starts the definition of a kernel for `gpnpu launch`, which calls it once for each block:
 *     GPNPU_KERNEL(scale, const float *x, float *y, float factor) { ... }
 * The parameters' text stays in the program, and the launch checks its arguments against it. */
#define GPNPU_KERNEL(name, ...)                                                                    \
    const char name##_parameters[] __asm__(GPNPU_TEXT(name) ".parameters") =                       \
        GPNPU_TEXT(__VA_ARGS__);                                                                   \
    void name(__VA_ARGS__);                                                                        \
    void name(__VA_ARGS__)
#define GPNPU_TEXT(...) #__VA_ARGS__

/* Of such a kernel. */
GPNPU_INLINE uint32_t gpnpu_block_index(void)
{
    uint32_t index;
    __asm__("mv %0, tp" : "=r"(index));
    return index;
}

GPNPU_INLINE uint32_t gpnpu_block_count(void)
{
    uint32_t count;
    __asm__("mv %0, gp" : "=r"(count));
    return count;
}

/* The control core's own view of a byte offset in the OCM. The intrinsics take offsets. */
#define gpnpu_ocm_pointer(offset) ((void *)(0xE0000000U + (offset)))

/* ---- Regions ---- */

/* The number of the region with this name, a string literal. The loader fills it in. */
#define gpnpu_region_number(name)                                                                  \
    __extension__({                                                                                \
        static volatile struct {                                                                   \
            uint32_t number;                                                                       \
            const char *text;                                                                      \
        } gpnpu_marker __attribute__((section(".gpnpu.regions"))) = {0, "" name};                  \
        gpnpu_marker.number;                                                                       \
    })

/* The cycles from here on go to that region. "default" is the one in which a program starts. */
#define gpnpu_region(name) GPNPU_ASM("region %0", "r"(gpnpu_region_number(name)))

/* ---- Transfers and repeated instructions ---- */

#define GPNPU_ISSUE(mnemonic, a, b, c, d)                                                          \
    GPNPU_ASM(mnemonic " %0, %1, %2, %3", "r"(a), "r"(b), "r"(c), "r"(d))

GPNPU_INLINE void gpnpu_dma_load(const gpnpu_descriptor *dma, uint32_t ocm, const void *external)
{
    GPNPU_ASM("dma.load %0, %1, %2, zero", "r"(dma), "r"(ocm), "r"(external));
}

GPNPU_INLINE void gpnpu_dma_store(const gpnpu_descriptor *dma, uint32_t ocm, void *external)
{
    GPNPU_ASM("dma.store %0, %1, %2, zero", "r"(dma), "r"(ocm), "r"(external));
}

/* For external addresses that no pointer can hold. */
GPNPU_INLINE void gpnpu_dma_load_far(const gpnpu_descriptor *dma, uint32_t ocm, uint64_t external)
{
    GPNPU_ISSUE("dma.load", dma, ocm, (uint32_t)external, (uint32_t)(external >> 32));
}

GPNPU_INLINE void gpnpu_dma_store_far(const gpnpu_descriptor *dma, uint32_t ocm, uint64_t external)
{
    GPNPU_ISSUE("dma.store", dma, ocm, (uint32_t)external, (uint32_t)(external >> 32));
}

GPNPU_INLINE void gpnpu_fill(const gpnpu_descriptor *flow, uint32_t ocm, uint32_t lrm)
{
    GPNPU_ASM("fill %0, %1, %2", "r"(flow), "r"(ocm), "r"(lrm));
}

GPNPU_INLINE void gpnpu_drain(const gpnpu_descriptor *flow, uint32_t ocm, uint32_t lrm)
{
    GPNPU_ASM("drain %0, %1, %2", "r"(flow), "r"(ocm), "r"(lrm));
}

GPNPU_INLINE void gpnpu_fill_indexed(const gpnpu_descriptor *flow, uint32_t ocm, uint32_t lrm,
                                     uint32_t lrm_indices)
{
    GPNPU_ISSUE("fill.indexed", flow, ocm, lrm, lrm_indices);
}

GPNPU_INLINE void gpnpu_drain_indexed(const gpnpu_descriptor *flow, uint32_t ocm, uint32_t lrm,
                                      uint32_t lrm_indices)
{
    GPNPU_ISSUE("drain.indexed", flow, ocm, lrm, lrm_indices);
}

GPNPU_INLINE void gpnpu_mac(const gpnpu_descriptor *mac, uint32_t ocm_stream, uint32_t lrm,
                            uint32_t ocm_zeros)
{
    GPNPU_ISSUE("mac", mac, ocm_stream, lrm, ocm_zeros);
}

GPNPU_INLINE void gpnpu_requant(const gpnpu_descriptor *requant, uint32_t ocm_bias, uint32_t lrm,
                                uint32_t ocm_scales)
{
    GPNPU_ISSUE("requant", requant, ocm_bias, lrm, ocm_scales);
}

#define gpnpu_tile(lane_start, group_start)                                                        \
    GPNPU_ASM("tile %0, %1", "r"((uint32_t)(lane_start)), "r"((uint32_t)(group_start)))
#define gpnpu_qzero(zero_point) GPNPU_ASM("qzero %0", "r"((int32_t)(zero_point)))
#define gpnpu_scales(ocm_scales) GPNPU_ASM("scales %0", "r"((uint32_t)(ocm_scales)))

/* `outstanding` is a constant. */
#define gpnpu_wait_flow(outstanding) GPNPU_ASM("wait.flow %0", "i"(outstanding))
#define gpnpu_wait_load(outstanding) GPNPU_ASM("wait.load %0", "i"(outstanding))
#define gpnpu_wait_store(outstanding) GPNPU_ASM("wait.store %0", "i"(outstanding))
#define gpnpu_wait_array() GPNPU_ASM("wait.array", )
#define gpnpu_barrier() GPNPU_ASM("barrier", )

/* ---- Whole jobs. Each overwrites the OCM and the LRMs, and is complete when it returns. ---- */

/* c[m][n] = a[m][k] b[k][n] on the MACs, from 8- or 16-bit integers to int32 or from floats to
 * float. The matrices are dense, and in external memory. */
void gpnpu_matmul(void *c, const void *a, const void *b, int m, int n, int k, gpnpu_type type);

/* Each of `items` work-items, in groups of `group_items`, calls entry(argument): see isa.md. */
void gpnpu_launch(void (*entry)(void *), void *argument, uint32_t items, uint32_t group_items,
                  uint32_t local_bytes);

/* ---- Lane instructions. A kernel names the PEs' registers itself: the compiler uses none. ---- */

/* Any lane instruction, for all PEs. Operands wrapped in GPNPU_X (an integer), GPNPU_F (a float) or
 * GPNPU_IMM (a constant) follow, and the text has `$%0` for a broadcast and `%0` for a constant:
 *     gpnpu_lanes("fmul.s ft1, ft0, $%0", GPNPU_F(slope)); */
#define gpnpu_lanes(instruction, ...) GPNPU_ASM("@all " instruction, __VA_ARGS__)
/* Only the PEs whose integer register `predicate` is not zero; only those where it is. */
#define gpnpu_lanes_if(predicate, instruction, ...)                                                \
    GPNPU_ASM("@" #predicate " " instruction, __VA_ARGS__)
#define gpnpu_lanes_unless(predicate, instruction, ...)                                            \
    GPNPU_ASM("@!" #predicate " " instruction, __VA_ARGS__)

#define GPNPU_X(value) "r"((uint32_t)(value))
#define GPNPU_F(value) "f"((float)(value))
#define GPNPU_IMM(value) "i"(value)

/* Registers are bare names: gpnpu_lane_reduce(fadd, ft0, ft1, 5). */
#define gpnpu_lane_id(rd) gpnpu_lanes("lane.id " #rd)
/* `kind` is any load or store, such as lw, fsh or flq.b. */
#define gpnpu_lane_access(kind, reg, lrm) gpnpu_lanes(#kind " " #reg ", 0($%0)", GPNPU_X(lrm))
/* `side` is n, s, e or w. */
#define gpnpu_lane_shift(side, rd, rs) gpnpu_lanes("shift." #side " " #rd ", " #rs)
/* `kind` is add, min, max, fadd, fmin or fmax. */
#define gpnpu_lane_reduce(kind, rd, rs, span_bits)                                                 \
    gpnpu_lanes("reduce." #kind " " #rd ", " #rs ", %0", GPNPU_IMM(span_bits))
#define gpnpu_lane_exp(fd, fs) gpnpu_lanes("fexp.s " #fd ", " #fs)
#define gpnpu_lane_log(fd, fs) gpnpu_lanes("flog.s " #fd ", " #fs)
#define gpnpu_lane_round(fd, fs, mode) gpnpu_lanes("fround.s " #fd ", " #fs ", " #mode)
#define gpnpu_acc_read(rd, index) gpnpu_lanes("acc.read " #rd ", %0", GPNPU_IMM(index))
#define gpnpu_acc_write(rs, index) gpnpu_lanes("acc.write " #rs ", %0", GPNPU_IMM(index))

/* The value of one PE's integer register. */
#define gpnpu_lane_read(pe, reg)                                                                   \
    __extension__({                                                                                \
        uint32_t gpnpu_value;                                                                      \
        __asm__ volatile("lane.read %0, %1, " #reg : "=r"(gpnpu_value) : GPNPU_X(pe) : "memory");  \
        gpnpu_value;                                                                               \
    })

#endif
