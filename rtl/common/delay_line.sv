// What goes in comes out CYCLES later. It is a ring of registers, so that only one of them switches.
module delay_line #(
    parameter int WIDTH = 32,
    parameter int CYCLES = 1
) (
    input logic clk, reset,
    input logic in_valid,
    input logic [WIDTH-1:0] in,
    output logic out_valid,
    output logic [WIDTH-1:0] out,
    output logic busy  // it holds something, which may be coming out
);
    if (CYCLES == 0) begin : direct
        logic unused;
        assign unused = clk & reset;
        assign {out_valid, out, busy} = {in_valid, in, 1'b0};
    end else begin : ring
        localparam int BITS = CYCLES > 1 ? $clog2(CYCLES) : 1;
        logic [WIDTH-1:0] held[CYCLES];
        logic [CYCLES-1:0] valid;
        logic [BITS-1:0] place;

        assign out_valid = valid[CYCLES-1];
        assign out = held[place];
        assign busy = valid != 0;

        always_ff @(posedge clk) begin
            valid <= reset ? 0 : CYCLES'({valid, in_valid});
            place <= reset || place == BITS'(CYCLES - 1) ? 0 : place + 1;
            if (in_valid) held[place] <= in;
        end
    end
endmodule
