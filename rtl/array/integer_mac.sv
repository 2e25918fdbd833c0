// A step's sum of products of 8- or 16-bit integers. It comes out MULTIPLY_LATENCY - 1 cycles later.
module integer_mac (
    input logic clk,
    input logic busy, enable,
    input types::step_t step,
    input logic [8*hw::MACS_PER_PE-1:0] local_bits,
    input logic [hw::OPERAND_BITS-1:0] operand,
    output logic [31:0] dot
);
    logic [31:0] sum;

    function automatic logic [31:0] of_bytes(input logic is_signed);
        logic signed [8:0] left, right;
        logic signed [17:0] product;
        logic signed [17+$clog2(hw::MACS_PER_PE):0] total;
        total = 0;
        for (int i = 0; i < hw::MACS_PER_PE; i++) begin
            left = {is_signed && local_bits[8*i+7], local_bits[8*i+:8]} - step.lrm_zero[8:0];
            right = operand[10*i+:9];
            product = left * right;
            total = total + (18 + $clog2(hw::MACS_PER_PE))'(product);
        end
        of_bytes = 32'(total);
    endfunction

    function automatic logic [31:0] of_shorts(input logic is_signed);
        logic signed [16:0] left, right;
        logic signed [31:0] product;
        of_shorts = 0;
        for (int i = 0; i < hw::HALF_WIDTH; i++) begin
            left = {is_signed && local_bits[16*i+15], local_bits[16*i+:16]} - step.lrm_zero;
            right = operand[20*i+:17];
            product = left * right;
            of_shorts = of_shorts + product;
        end
    endfunction

    always_comb begin
        sum = 0;
        if (enable && step.kind == types::STEP_BYTES) sum = of_bytes(step.lrm_type == dtype::I8);
        if (enable && step.kind == types::STEP_SHORTS) sum = of_shorts(step.lrm_type == dtype::I16);
    end

    stages #(.WIDTH(32), .CYCLES(hw::MULTIPLY_LATENCY - 1)) adders (.clk, .busy, .in(sum), .out(dot));
endmodule
