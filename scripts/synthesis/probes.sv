// Each module does one operation in every cycle, on the core's own units. Their controls are
// constant, so what the operation does not use is left out, as if its operands were held.
// A port's name, up to any underscore, chooses its data in stimulus.py.

// ---- Units whose area and energy are published

module int8_multiply (input logic signed [7:0] bits_a, bits_b, output logic signed [15:0] result);
    assign result = bits_a * bits_b;
endmodule

module int32_multiply (input logic signed [31:0] bits_a, bits_b, output logic signed [63:0] result);
    assign result = bits_a * bits_b;
endmodule

module int32_add (input logic [31:0] bits_a, bits_b, output logic [31:0] result);
    assign result = bits_a + bits_b;
endmodule

// ---- Steps, with the register that receives the operand

module step_probe #(parameter logic [2:0] KIND = 0, parameter logic [4:0] TYPE = 0) (
    input logic clk,
    input logic [16:0] zero,
    input logic [8*hw::MACS_PER_PE-1:0] local_bits,
    input logic [hw::OPERAND_BITS-1:0] broadcast,
    input logic [31:0] sum,
    output logic [31:0] result
);
    types::step_t step;
    logic [hw::OPERAND_BITS-1:0] operand;
    logic [31:0] dot, single, halves;

    assign step = {1'b1, KIND, 24'd0, TYPE, zero, 6'(hw::MACS_PER_PE)};
    always_ff @(posedge clk) operand <= broadcast;

    if (KIND <= types::STEP_SHORTS) begin : integers
        integer_mac unit (.clk, .busy(1'b1), .enable(1'b1), .step, .local_bits, .operand, .dot);
        assign result = sum + dot;
    end else begin : floats
        float_mac unit (
            .clk, .first_busy(1'b1), .chain_busy(1'b1), .enable(1'b1), .step, .local_bits, .operand,
            .sum, .part(32'd0), .single, .halves);
        assign result = KIND == types::STEP_SINGLE ? single : halves;
    end
endmodule

module mac_int8 (
    input logic clk, input logic [16:0] zero, input logic [127:0] activations8,
    input logic [159:0] weights10, input logic [31:0] sums, output logic [31:0] result);
    step_probe #(types::STEP_BYTES, dtype::U8) probe (clk, zero, activations8, weights10, sums, result);
endmodule

module mac_int16 (
    input logic clk, input logic [16:0] zero, input logic [127:0] activations16,
    input logic [159:0] weights20, input logic [31:0] sums, output logic [31:0] result);
    step_probe #(types::STEP_SHORTS, dtype::U16) probe (clk, zero, activations16, weights20, sums, result);
endmodule

module mac_fp16 (
    input logic clk, input logic [127:0] halves, input logic [159:0] halves20,
    input logic [31:0] floats, output logic [31:0] result);
    step_probe #(types::STEP_HALVES, dtype::F16) probe (clk, 17'd0, halves, halves20, floats, result);
endmodule

module mac_bf16 (
    input logic clk, input logic [127:0] bfloats, input logic [159:0] bfloats20,
    input logic [31:0] floats, output logic [31:0] result);
    step_probe #(types::STEP_HALVES, dtype::BF16) probe (clk, 17'd0, bfloats, bfloats20, floats, result);
endmodule

module mac_fp32 (
    input logic clk, input logic [31:0] floats_a, floats_b, floats_c, output logic [31:0] result);
    step_probe #(types::STEP_SINGLE, dtype::F32) probe (
        clk, 17'd0, {96'd0, floats_a}, {128'd0, floats_b}, floats_c, result);
endmodule

// Eight int4 codes lose their zero point and become fp16.
module widen (input logic clk, input logic [31:0] bits, output logic [hw::OPERAND_BITS-1:0] result);
    stream_buffer unit (
        .clk, .landed({3'b100, types::TO_PIECE, 56'd0}), .piece({96'd0, bits}), .serves(1'b1),
        .widening({15'd0, dtype::U4, 8'd0, 17'd8, 32'd0}),
        .step({1'b1, types::STEP_HALVES, 46'd0, 6'(hw::HALF_WIDTH)}), .operand(result));
endmodule

module requant (
    input logic clk, input logic [31:0] sums, sums_bias, scales, output logic [31:0] result);
    types::operation_t operation;

    always_comb begin
        operation = 0;
        operation.lrm_type = dtype::U8;
        operation.most = fp::INFINITY;
    end

    requantizer unit (
        .clk, .busy(1'b1), .enable(1'b1), .finishes(1'b1), .operation, .sum(sums), .bias(sums_bias),
        .scale(scales), .result);
endmodule

// ---- Lane instructions

// One of the first eight, from `add` on.
module lane_int (
    input logic [2:0] bits, input logic [31:0] sums_a, sums_b, output logic [31:0] result);
    assign result = alu::compute(isa::ADD + 8'(bits), sums_a, sums_b);
endmodule

module lane_multiply (
    input logic clk, input logic [31:0] sums_a, sums_b, output logic [31:0] result);
    stages #(32, hw::MULTIPLY_LATENCY - 1) pipeline (
        clk, 1'b1, alu::multiply(isa::MUL, sums_a, sums_b), result);
endmodule

// An add or a multiply.
module lane_float (
    input logic clk, bits, input logic [31:0] floats_a, floats_b, output logic [31:0] result);
    logic [36:0] outcome;
    assign outcome =
        fpu::arithmetic(bits ? isa::FADD_S : isa::FMUL_S, floats_a, floats_b, 0, fp::SINGLE, fp::RNE);
    stages #(32, hw::FLOAT_LATENCY - 1) pipeline (clk, 1'b1, outcome[31:0], result);
endmodule

// ---- Moving data

// A read and a write.
module accumulate (
    input logic clk, input logic [5:0] bits, input logic [31:0] sums, output logic [31:0] result);
    types::finish_t finish;

    assign finish = 0;

    accumulators unit (
        .clk, .name(bits), .sum(result), .part(), .finish,
        .dot(32'd0), .single(32'd0), .halves(32'd0), .lane_writes(1'b1), .lane_value(sums));
endmodule

// A PE locates one dimension and requests a piece, without guards.
module request_piece (
    input logic clk, input logic [11:0] steady_number, input logic [12:0] bits_count, bits_room,
    input logic [19:0] bits_stride, bits_offset, bits_piece, output logic [63:0] result);
    types::locate_t locate;
    types::piece_t piece;

    always_comb begin
        locate = 0;
        {locate.valid, locate.first, locate.last, locate.starts_space} = 4'b1111;
        {locate.count, locate.room} = {bits_count, bits_room};
        {locate.stride, locate.offset} = {8'd0, bits_stride, 8'd0, bits_offset};
        piece = 0;
        {piece.bytes, piece.offset} = {6'd16, 12'd0, bits_piece};
    end

    address_generator unit (
        .clk, .number(steady_number), .locate, .coverage({4'(hw::PE_BITS), 1'b0, {26{1'b1}}}),
        .requests(1'b1), .piece, .index(32'd0), .request(result));
endmodule

// A PE takes a piece from the OCM's row, or with `takes` low lets the row pass.
module tap_probe (
    input logic clk, takes, input logic [hw::ROW_BITS-1:0] lines, input logic [9:0] address,
    output logic [127:0] result);
    types::beat_t beat;

    assign beat = {takes, 2'b10, types::TO_LRM, 2'd0, 6'd16, 48'd0};

    ocm_port unit (
        .clk, .lines, .arriving(beat), .ticket({4'd3, 5'd0, 1'b1, 6'd0, 6'd16, address}),
        .landed(beat), .active(), .piece(result));
endmodule

module take_piece (
    input logic clk, input logic [hw::ROW_BITS-1:0] bits, input logic [9:0] bits_address,
    output logic [127:0] result);
    tap_probe probe (clk, 1'b1, bits, bits_address, result);
endmodule

module pass_row (
    input logic clk, zero, input logic [hw::ROW_BITS-1:0] bits, input logic [9:0] steady,
    output logic [127:0] result);
    tap_probe probe (clk, zero, bits, steady, result);
endmodule
