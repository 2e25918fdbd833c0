// A chain of fused multiply-adds, each of FLOAT_LATENCY cycles. The first takes singles, and is all
// that an fp32 step or a scaling needs. A step of 16-bit floats goes through them all, in order of
// depth, and each link's operands wait in registers until the sum reaches it.
module float_mac (
    input logic clk,
    input logic first_busy, chain_busy, enable,
    input types::step_t step,
    input logic [8*hw::MACS_PER_PE-1:0] local_bits,
    input logic [hw::OPERAND_BITS-1:0] operand,
    input logic [31:0] sum, part,
    output logic [31:0] single, halves  // each in its last cycle
);
    localparam int F = hw::FLOAT_LATENCY, LINKS = hw::HALF_WIDTH;

    // ---- The first link

    logic [31:0] first;

    function automatic logic [31:0] widened(input logic [15:0] bits, input logic is_bfloat);
        widened = is_bfloat ? {bits, 16'd0} : fp::from_half(bits);
    endfunction

    always_comb begin : first_link
        logic [31:0] left, right;
        {left, right, first} = 0;
        if (enable && step.kind >= types::STEP_SINGLE && step.kind <= types::STEP_SCALE) begin
            {left, right} = {local_bits[31:0], operand[31:0]};
            if (step.kind == types::STEP_HALVES) begin
                left = widened(local_bits[15:0], step.lrm_type == dtype::BF16);
                right = {operand[19:1], 13'd0};
            end else if (step.kind == types::STEP_SCALE) begin
                left = part;
                if (dtype::is_code(step.lrm_type))
                    left = 32'(fp::from_integer(part, 1, fp::SINGLE, fp::RNE));
            end
            first = fp::fused(left, right, step.clear ? 0 : sum);
        end
    end

    stages #(.WIDTH(32), .CYCLES(F - 1)) first_stages (
        .clk, .busy(first_busy), .in(first), .out(single));

    // ---- The others

    logic [31:0] sums[LINKS];  // as each link ends

    assign sums[0] = single;
    assign halves = sums[LINKS-1];

    for (genvar i = 1; i < LINKS; i++) begin : link
        logic present, is_bfloat;
        logic [15:0] left;
        logic [18:0] right;
        logic [31:0] earlier, later;

        stages #(.WIDTH(37), .CYCLES(i * F)) skew (
            .clk, .busy(chain_busy),
            .in({enable && step.kind == types::STEP_HALVES && 6'(i) < step.elements,
                 step.lrm_type == dtype::BF16, local_bits[16*i+:16], operand[20*i+1+:19]}),
            .out({present, is_bfloat, left, right}));

        always_ff @(posedge clk) if (chain_busy) earlier <= sums[i-1];

        always_comb begin
            later = earlier;
            if (chain_busy && present)
                later = fp::fused(widened(left, is_bfloat), {right, 13'd0}, earlier);
        end

        stages #(.WIDTH(32), .CYCLES(F - 1)) adding (
            .clk, .busy(chain_busy), .in(later), .out(sums[i]));
    end
endmodule
