// The behavioural unit for divide, square root, exp and log. Its user gives it its cycles.
module slow_unit (
    input logic enable,
    input logic [7:0] op,
    input logic [31:0] a, b,
    input logic [2:0] rounding,
    output logic [36:0] outcome  // {flags, result}
);
    always_comb begin
        outcome = 0;
        if (enable) outcome = slow::compute(op, a, b, rounding);
    end
endmodule
