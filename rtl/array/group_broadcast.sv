// Gives every PE the operand that one lane of its group offers. It is a butterfly: at the stage for
// each bit of the lane number, a PE takes its partner's value if that one is on the source's side.
module group_broadcast (
    input logic clk,
    input logic enable,
    input types::coverage_t coverage,
    input logic [3:0] lane,
    input logic [hw::OPERAND_BITS*hw::PES-1:0] offered,
    output logic [hw::OPERAND_BITS*hw::PES-1:0] operands
);
    localparam int BITS = hw::OPERAND_BITS;

    always_ff @(posedge clk)
        if (enable) begin : stages
            logic [BITS*hw::PES-1:0] values;
            logic [11:0] lane_mask, source;
            logic [3:0] shift;
            shift = coverage.by_column ? 4'(hw::PE_BITS) - coverage.lane_bits : 0;
            lane_mask = ~(12'hfff << coverage.lane_bits) << shift;
            source = 12'(lane) << shift;
            values = offered;
            for (int b = 0; b < hw::PE_BITS; b++)
                if (lane_mask[b])
                    for (int p = 0; p < hw::PES; p++)
                        if (1'(p >> b) != source[b])
                            values[BITS*p+:BITS] = values[BITS*(p^1<<b)+:BITS];
            operands <= values;
        end
endmodule
