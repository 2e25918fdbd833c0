// The registers of a pipeline, which move only while it is busy.
module stages #(
    parameter int WIDTH = 32,
    parameter int CYCLES = 1
) (
    input logic clk,
    input logic busy,
    input logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] out
);
    if (CYCLES == 0) begin : direct
        logic unused;
        assign unused = clk & busy;
        assign out = in;
    end else begin : registered
        logic [WIDTH*CYCLES-1:0] held;
        always_ff @(posedge clk) if (busy) held <= (WIDTH * CYCLES)'({held, in});
        assign out = held[WIDTH*(CYCLES-1)+:WIDTH];
    end
endmodule
