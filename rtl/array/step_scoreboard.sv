// Follows each step down its pipeline: holds back a step whose accumulator is not ready, and tells
// the PEs when to write each result.
module step_scoreboard (
    input logic clk, reset,
    input logic [2:0] kind,
    input logic [5:0] sum,
    input logic clear,
    input logic [15:0] lrm_address,
    output logic blocked,
    input logic steps,
    output logic in_flight,
    output types::finish_t finish
);
    localparam int M = hw::MULTIPLY_LATENCY, F = hw::FLOAT_LATENCY;

    logic is_integer, is_single, is_halves;

    assign is_integer = kind == types::STEP_BYTES || kind == types::STEP_SHORTS;
    assign is_single = kind == types::STEP_SINGLE || kind == types::STEP_SCALE;
    assign is_halves = kind == types::STEP_HALVES;

    // A step comes out of these when it is as old as its latency.
    logic [8*M-1:0] integers;  // {valid, clear, sum} of each
    logic single, halves, requant, integers_busy, single_busy, halves_busy, requant_busy;
    logic [5:0] single_sum, halves_sum;
    logic [15:0] requant_address;

    delay_line #(.WIDTH(6), .CYCLES(F)) singles (
        .clk, .reset, .in_valid(steps && is_single), .in(sum), .out_valid(single), .out(single_sum),
        .busy(single_busy));
    delay_line #(.WIDTH(6), .CYCLES(F * hw::HALF_WIDTH)) chains (
        .clk, .reset, .in_valid(steps && is_halves), .in(sum), .out_valid(halves), .out(halves_sum),
        .busy(halves_busy));
    delay_line #(.WIDTH(16), .CYCLES(2 * F + 1)) requants (
        .clk, .reset, .in_valid(steps && kind == types::STEP_REQUANT), .in(lrm_address),
        .out_valid(requant), .out(requant_address), .busy(requant_busy));

    logic [63:0] pending, busy;
    logic [5:0] part;
    logic part_busy;

    assign part = sum | 32;
    assign busy = pending & ~(64'(single) << single_sum | 64'(halves) << halves_sum);

    always_comb begin
        integers_busy = 0;
        part_busy = busy[part];
        for (int i = 0; i < M; i++) begin
            integers_busy = integers_busy || integers[8*i+7];
            if (i < M - 1 && integers[8*i+7] && integers[8*i+:6] == part) part_busy = 1;
        end
    end

    assign blocked = busy[sum] || (kind == types::STEP_SCALE && part_busy);
    assign in_flight = integers_busy || single_busy || halves_busy || requant_busy;

    always_ff @(posedge clk) begin
        integers <= reset ? 0 : (8 * M)'({integers, steps && is_integer, clear, sum});
        pending <= reset ? 0 : busy | 64'(steps && (is_single || is_halves)) << sum;
        finish <= {integers_busy, single_busy || halves_busy, halves_busy, requant_busy,
                   integers[8*M-1], single, halves, requant, integers[8*M-2-:7], single_sum,
                   halves_sum, requant_address};
    end
endmodule
