// Takes the PEs' address generators through the lane and group spaces, a dimension in each cycle.
// It keeps the first PE's index in each dimension, and each PE adds its distance from that one.
module locator #(
    parameter int PATTERNS = 1  // whose places in the lane space it keeps
) (
    input logic clk, reset,
    input logic run,
    input logic valid,
    input logic [1:0] which,
    input logic first,  // the pattern is at its start
    input logic [12:0] distance,  // to the next item of a lane
    input types::space_t lanes, groups,
    input logic output_free,
    output logic located,
    output types::locate_t command
);
    localparam int KEPT = PATTERNS * types::DIMS;

    logic [31:0] indices[KEPT];
    logic [$clog2(KEPT)-1:0] kept;
    logic [4:0] taken, rank;
    logic [12:0] carry, room;
    logic [2:0] d;
    logic in_lanes, last, steps;
    logic [31:0] count, stride, step, index;
    logic [25:0] next;

    assign rank = lanes.rank[4:0] + groups.rank[4:0];
    assign in_lanes = taken < lanes.rank[4:0];
    assign d = in_lanes ? taken[2:0] : taken[2:0] - lanes.rank[2:0];
    assign kept = ($clog2(KEPT))'({which, d});
    assign last = taken + 5'd1 >= rank;
    assign steps = run && valid && (!last || output_free);
    assign located = steps && last;

    assign count = rank == 0 ? 1 : in_lanes ? lanes.counts[32*d+:32] : groups.counts[32*d+:32];
    assign stride = rank == 0 ? 0 : in_lanes ? lanes.strides[32*d+:32] : groups.strides[32*d+:32];
    assign step = in_lanes ? lanes.steps[32*d+:32] : groups.steps[32*d+:32];
    assign index = !in_lanes ? groups.starts[32*d+:32]
                 : first ? lanes.starts[32*d+:32] : indices[kept];
    assign room = place::saturated(count - index);
    assign next = place::advance(taken == 0 ? distance : carry, room, place::saturated(count));

    always_comb begin
        command.valid = steps;
        command.first = taken == 0;
        command.last = last;
        command.starts_space = d == 0;
        command.of_groups = !in_lanes;
        command.count = place::saturated(count);
        command.room = room;
        command.guard = in_lanes ? lanes.guards[4*d+:4] : groups.guards[4*d+:4];
        command.stride = stride[27:0];
        command.offset = 28'(index * stride);
        command.step = step;
        command.coordinate = index * step;
    end

    always_ff @(posedge clk) begin
        if (steps) begin
            taken <= last ? 0 : taken + 1;
            carry <= next[25:13];
            if (in_lanes) indices[kept] <= 32'(next[12:0]) + (next[25:13] == 0 ? index : 0);
        end
        if (reset) taken <= 0;
    end
endmodule
