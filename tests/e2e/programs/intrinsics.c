/* Uses the intrinsics that the worked example does not, on 64 PEs. Each assertion's value is worked
 * out from the manual. */
#include <assert.h>
#include <gpnpu_device.h>
#include <stdio.h>

static gpnpu_descriptor descriptor;

static void lanes(void)
{
    gpnpu_lane_id(t0);
    gpnpu_lane_shift(n, t1, t0);
    gpnpu_lane_reduce(add, t2, t0, 3);
    assert(gpnpu_lane_read(19, t1) == 11 && gpnpu_lane_read(9, t2) == 92);
    gpnpu_lanes("li t3, %0", GPNPU_IMM(-100000));
    gpnpu_lanes_if(t0, "mv t3, $%0", GPNPU_X(7));
    gpnpu_lanes_unless(t0, "neg t3, t3");
    gpnpu_acc_write(t3, 63);
    gpnpu_acc_read(t4, 63);
    assert(gpnpu_lane_read(0, t4) == 100000 && gpnpu_lane_read(1, t4) == 7);

    gpnpu_lanes("fmv.s ft0, $%0", GPNPU_F(20.4));
    gpnpu_lane_log(ft0, ft0);
    gpnpu_lane_exp(ft0, ft0);
    gpnpu_lane_round(ft0, ft0, rup);
    gpnpu_qzero(-30);
    gpnpu_lane_access(fsq.b, ft0, 3);
    gpnpu_lane_access(lb, t1, 3);
    assert((int)gpnpu_lane_read(5, t1) == -9);
}

static void indexed(void)
{
    int *table = gpnpu_ocm_pointer(256);
    for (int i = 0; i < 60; i++)
        table[i] = i * i;
    gpnpu_lanes("xori t1, t0, 63");
    gpnpu_lane_access(sw, t1, 16);
    gpnpu_wait_array();
    gpnpu_describe_flow(&descriptor, &(gpnpu_pattern){4, 6, .pad = 99, .index_limit = 60,
                                                      .index_stride = 4, .lanes = {{64}}});
    gpnpu_fill_indexed(&descriptor, 256, 20, 16);
    gpnpu_drain_indexed(&descriptor, 1024, 20, 16);
    gpnpu_wait_flow(0);
    gpnpu_lane_access(lw, t1, 20);
    assert(gpnpu_lane_read(3, t1) == 99 && gpnpu_lane_read(53, t1) == 100);

    static int copy[3];
    gpnpu_describe_dma(&descriptor, &(gpnpu_dma_shape){4, .dims = {{3, 4, 8}}});
    gpnpu_dma_store_far(&descriptor, 1024 + 4, (uintptr_t)copy);
    gpnpu_wait_store(0);
    assert(copy[0] == 1 && copy[1] == 9 && copy[2] == 25);
}

/* With the tile at 2, PE p takes element p - 1 of three, and then computes with tables. */
static void tables(void)
{
    static const struct {
        int8_t data[4], weight, weight_zero;
        float scale;
        int32_t bias;
    } values = {{10, 20, 30}, 5, 2, 0.5F, 8};
    gpnpu_dma_load_far(gpnpu_describe_dma(&descriptor, &(gpnpu_dma_shape){16}), 0,
                       (uintptr_t)&values);
    gpnpu_wait_load(0);
    gpnpu_wait_array();
    gpnpu_tile(2, 0);
    gpnpu_describe_flow(&descriptor, &(gpnpu_pattern){1, 6, .pad = 4, .lanes = {{66, 1, 1, 1}},
                                                      .guard_count = 1, .guards = {{-3, 3}}});
    gpnpu_fill(&descriptor, -3, 32);
    gpnpu_wait_flow(0);
    gpnpu_tile(0, 0);
    gpnpu_pattern bytes = {1, 6, .lanes = {{64}}}, words = {4, 6, .lanes = {{64}}};
    gpnpu_describe_mac(&descriptor,
                       &(gpnpu_mac_shape){GPNPU_I8, GPNPU_I8, true, .depth = 1, .lrm_zero = 2,
                                          .stream = &bytes, .zeros = &bytes});
    gpnpu_mac(&descriptor, 4, 32, 5);
    gpnpu_describe_requant(&descriptor,
                           &(gpnpu_requant_shape){GPNPU_U8, .has_bias = true, .out_zero = 100,
                                                  .clamps = true, .max = 40, .bias = &words,
                                                  .scales = &words});
    gpnpu_requant(&descriptor, 12, 33, 8);
    gpnpu_lane_access(lbu, t1, 33);
    const unsigned expected[] = {107, 116, 131, 140, 107};
    for (int pe = 0; pe < 5; pe++)
        assert(gpnpu_lane_read(pe, t1) == expected[pe]);
}

int main(void)
{
    gpnpu_region("lanes");
    lanes();
    gpnpu_region("flows");
    indexed();
    gpnpu_region("lanes");
    tables();
    gpnpu_barrier();
    printf("%u %u %u %u %u/%u\n", gpnpu_array_size(), gpnpu_macs_per_pe(), gpnpu_lrm_bytes(),
           gpnpu_ocm_bytes(), gpnpu_core_index(), gpnpu_core_count());
    return 0;
}
