// The descriptor unit's behavioural divider. Its operands stay for PE_DIVIDE_CYCLES.
module divider (
    input logic [31:0] dividend, divisor,
    output logic [31:0] quotient, remainder
);
    assign quotient = dividend / divisor;
    assign remainder = dividend % divisor;
endmodule
