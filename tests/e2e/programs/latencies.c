/* Each region is a chain of one kind of work, and so takes a multiple of that kind's latency. */
#include <gpnpu_device.h>

#define CHAIN(name, work)                                                                          \
    gpnpu_region(name);                                                                            \
    for (volatile int i = 0; i < 50; i++) {                                                        \
        work;                                                                                      \
        work;                                                                                      \
        work;                                                                                      \
    }
#define SCALAR(text) __asm__ volatile(text ::: "t0", "t1", "ft0", "memory")

static gpnpu_descriptor flow, integers, halves, requant, transfer;
static char external[256] __attribute__((aligned(64)));

static void describe(void)
{
    gpnpu_pattern words = {
        .element_bytes = 4, .lane_bits = 4, .repeat = 2, .lrm_pitch = 4, .lanes = {{32, 32}}};
    gpnpu_describe_flow(&flow, &words);
    gpnpu_pattern stream = {
        .element_bytes = 1, .lane_bits = 4, .repeat = 1, .lanes = {{16, 0}}, .inner = {{64, 1}}};
    gpnpu_describe_mac(&integers, &(gpnpu_mac_shape){GPNPU_I8, GPNPU_I8, .clear = true,
                                                     .columns = 1, .depth = 64, .stream = &stream});
    stream.element_bytes = 2;
    stream.inner[0] = (gpnpu_dim){64, 2};
    gpnpu_describe_mac(&halves, &(gpnpu_mac_shape){GPNPU_F16, GPNPU_F16, .clear = true,
                                                   .columns = 1, .depth = 64, .stream = &stream});
    stream.element_bytes = 4;
    stream.inner[0] = (gpnpu_dim){1, 0};
    gpnpu_describe_requant(&requant,
                           &(gpnpu_requant_shape){GPNPU_F32, .columns = 1, .bias = &stream});
    gpnpu_describe_dma(&transfer, &(gpnpu_dma_shape){64});
}

int main(void)
{
    describe();
    CHAIN("branch_penalty", SCALAR("j 1f; 1:"))
    CHAIN("load_latency", SCALAR("lw t0, 0(sp); addi t0, t0, 1"))
    CHAIN("multiply_latency", SCALAR("mul t0, t0, t0"))
    CHAIN("divide_latency", SCALAR("div t0, t0, t0"))
    CHAIN("float_latency", SCALAR("fadd.s ft0, ft0, ft0"))
    CHAIN("ocm_latency", SCALAR("lui t1, 0xe0000; lw t0, 0(t1); addi t0, t0, 1"))
    CHAIN("pe_divide_cycles", gpnpu_lanes("div t0, t0, t0"))
    CHAIN("pe_special_cycles", gpnpu_lane_exp(ft0, ft0))
    CHAIN("lane load", gpnpu_lanes("lw t0, 0(zero)"))
    CHAIN("lane multiply", gpnpu_lanes("mul t0, t0, t0"))
    CHAIN("lane float", gpnpu_lanes("fadd.s ft0, ft0, ft0"))
    CHAIN("shift", gpnpu_lanes("shift.w t0, t0"))
    CHAIN("reduce", gpnpu_lanes("reduce.add t0, t0, 3"))
    CHAIN("float reduce", gpnpu_lanes("reduce.fadd ft0, ft0, 4"))
    CHAIN("lane read", SCALAR("li t1, 6; lane.read t0, t1, 5; addi t0, t0, 1"))
    CHAIN("fill", gpnpu_fill(&flow, 0, 0); gpnpu_wait_flow(0))
    CHAIN("drain", gpnpu_drain(&flow, 0, 0); gpnpu_wait_flow(0))
    CHAIN("integer mac", gpnpu_mac(&integers, 0, 0, 0); gpnpu_wait_array())
    CHAIN("fp16 mac", gpnpu_mac(&halves, 0, 0, 0); gpnpu_wait_array())
    CHAIN("requant", gpnpu_requant(&requant, 0, 0, 0); gpnpu_wait_array())
    CHAIN("load", gpnpu_dma_load(&transfer, 0, external); gpnpu_wait_load(0))
    CHAIN("store", gpnpu_dma_store(&transfer, 0, external); gpnpu_wait_store(0))
    return 0;
}
