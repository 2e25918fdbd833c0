// A queue in registers, whose head can be seen. DEPTH is a power of two.
module fifo #(
    parameter int WIDTH = 32,
    parameter int DEPTH = 2
) (
    input logic clk, reset,
    input logic push, pop,
    input logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] head,
    output logic [$clog2(DEPTH):0] count
);
    localparam int BITS = $clog2(DEPTH);

    logic [WIDTH-1:0] held[DEPTH];
    logic [BITS:0] pushed, popped;

    assign head = held[popped[BITS-1:0]];
    assign count = pushed - popped;

    always_ff @(posedge clk) begin
        if (push) held[pushed[BITS-1:0]] <= in;
        pushed <= reset ? 0 : pushed + (BITS + 1)'(push);
        popped <= reset ? 0 : popped + (BITS + 1)'(pop);
    end
endmodule
