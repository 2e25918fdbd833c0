// Takes a space's dimensions, slowest first. It drops those of count 1, and merges each with the
// one before if the two are one longer dimension.
module space_builder (
    input logic clk,
    input logic clear,
    input logic push,
    input logic [31:0] count, stride, step,
    input logic [3:0] guard,

    // The tile's start goes into the fastest dimension. Each division carries it up by one.
    input logic [31:0] start,
    output logic needs_division,
    output logic [31:0] dividend, divisor,
    input logic divided,
    input logic [31:0] quotient, remainder,

    output types::space_t space
);
    localparam int OTHERS = 32 * (types::DIMS - 1);

    logic [3:0] rank, divisions;
    logic [4*types::DIMS-1:0] guards;
    logic [32*types::DIMS-1:0] counts, strides, steps, starts;

    assign space = {32'(rank), guards, counts, strides, steps, starts};
    assign needs_division = start != 0 && divisions + 4'd1 < rank;
    assign dividend = starts[32*divisions[2:0]+:32];
    assign divisor = counts[32*divisions[2:0]+:32];

    always_ff @(posedge clk)
        if (clear) begin
            {rank, divisions, guards} <= 0;
            starts <= (32 * types::DIMS)'(start);
        end else if (push && count != 1) begin
            if (rank != 0 && guard == 0 && guards[3:0] == 0 && strides[31:0] == count * stride) begin
                counts[31:0] <= counts[31:0] * count;
                strides[31:0] <= stride;
            end else begin
                rank <= rank + 1;
                guards <= {guards[4*types::DIMS-5:0], guard};
                counts <= {counts[OTHERS-1:0], count};
                strides <= {strides[OTHERS-1:0], stride};
                steps <= {steps[OTHERS-1:0], step};
            end
        end else if (divided) begin
            for (int d = 0; d < types::DIMS - 1; d++)
                if (divisions == 4'(d)) starts[32*d+:64] <= {quotient, remainder};
            divisions <= divisions + 1;
        end
endmodule
