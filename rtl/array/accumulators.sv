// A PE's accumulators, with the adder of integer steps.
module accumulators (
    input logic clk,
    input logic [5:0] name,
    output logic [31:0] sum,
    output logic [31:0] part,  // of a scaled mac, for that sum

    input types::finish_t finish,
    input logic [31:0] dot, single, halves,
    input logic lane_writes,
    input logic [31:0] lane_value
);
    logic [31:0] sums[hw::ACCUMULATORS];

    assign sum = sums[name];
    assign part = sums[{1'b1, name[4:0]}];

    // Only a scaling can end in the same cycle as another step.
    always_ff @(posedge clk) begin
        if (finish.integers || finish.halves || lane_writes)
            sums[finish.integers ? finish.integers_sum : finish.halves ? finish.halves_sum : name] <=
                finish.integers ? dot + (finish.integers_clear ? 0 : sums[finish.integers_sum])
              : finish.halves ? halves : lane_value;
        if (finish.single) sums[finish.single_sum] <= single;
    end
endmodule
