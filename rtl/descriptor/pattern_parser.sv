// Decodes a pattern, a record in each cycle. docs/isa.md has the layout.
module pattern_parser (
    input logic clk, reset,
    input logic begins,  // `words` start with a pattern
    input logic [31:0] new_base, lane_start, group_start,
    input logic is_flow,
    input logic [6:0] columns,  // of the column space; 1 for none
    input logic [287:0] words,
    output logic [3:0] words_taken,
    output logic busy,
    output logic uncut,  // the inner space cannot be cut into columns; it stops
    output types::pattern_t pattern
);
    // ---- The first words

    logic [31:0] format, new_pad, base, pad, index_limit, index_stride, item_limit;
    logic has_pad, has_index, by_column;
    logic [1:0] element_shift;
    logic [3:0] lane_bits;
    logic [2:0] guard_count;
    logic [21:0] pitch;

    assign format = words[31:0];
    assign {has_index, has_pad} = format[26:25];
    assign new_pad = has_pad ? words[127:96] : 0;

    always_ff @(posedge clk)
        if (begins) begin
            {element_shift, lane_bits, by_column} <= {format[2:1], format[7:4], format[24]};
            guard_count <= format[22:20];
            item_limit <= words[63:32] << format[7:4];
            pitch <= words[85:64];
            base <= new_base;
            pad <= format[0] ? {4{new_pad[7:0]}} : format[1] ? {2{new_pad[15:0]}} : new_pad;
            {index_stride, index_limit} <= !has_index ? 0 : has_pad ? words[191:128] : words[159:96];
        end

    // ---- A dimension

    logic [3:0] lanes_left, groups_left, inner_left, guard;
    logic [2:0] guards_left;
    logic in_lanes, in_groups, in_inner, in_space, starts_space, has_moves;
    logic [31:0] later_moves, moves, count, stride, step;
    logic [95:0] dimension;

    assign in_lanes = lanes_left != 0;
    assign in_groups = !in_lanes && groups_left != 0;
    assign in_inner = !in_lanes && !in_groups && inner_left != 0;
    assign in_space = in_lanes || in_groups || in_inner;
    assign has_moves = starts_space && guard_count != 0;
    assign moves = has_moves ? words[31:0] : later_moves;
    assign dimension = has_moves ? words[127:32] : words[95:0];
    assign {guard, stride, count} = {moves[3:0], dimension[63:0]};
    assign step = guard != 0 ? dimension[95:64] : 0;

    // ---- Divisions: of a dimension that straddles the cut, and of the tile's start

    types::space_t lanes, groups, inner;
    logic [6:0] columns_left;
    logic [7:0] waited;
    logic cutting, all_columns, splits, lanes_need, groups_need, divides, divided, takes_dimension;
    logic [31:0] lane_dividend, lane_divisor, group_dividend, group_divisor, quotient, remainder;

    assign cutting = in_inner && columns_left != 1;
    assign all_columns = count <= 32'(columns_left) && columns_left % count[6:0] == 0;
    assign splits = cutting && !all_columns;
    assign divides = splits || (!in_space && guards_left == 0 && (lanes_need || groups_need));
    assign divided = divides && waited == 8'(hw::PE_DIVIDE_CYCLES) - 8'(!splits);
    assign uncut = splits && divided && remainder != 0;
    assign takes_dimension = in_space && (!splits || divided);

    divider divider (
        .dividend(splits ? count : lanes_need ? lane_dividend : group_dividend),
        .divisor(splits ? 32'(columns_left) : lanes_need ? lane_divisor : group_divisor),
        .quotient, .remainder);

    space_builder lane_builder (
        .clk, .clear(begins || reset), .push(takes_dimension && (is_flow ? in_lanes : cutting)),
        .count(splits ? 32'(columns_left) : count), .stride(splits ? stride * quotient : stride),
        .step(splits ? step * quotient : step), .guard, .start(is_flow ? lane_start : 0),
        .needs_division(lanes_need), .dividend(lane_dividend), .divisor(lane_divisor),
        .divided(divided && !splits && lanes_need), .quotient, .remainder, .space(lanes));
    space_builder group_builder (
        .clk, .clear(begins || reset), .push(in_groups), .count, .stride, .step, .guard,
        .start(group_start), .needs_division(groups_need), .dividend(group_dividend),
        .divisor(group_divisor), .divided(divided && !splits && !lanes_need), .quotient, .remainder,
        .space(groups));
    space_builder inner_builder (
        .clk, .clear(begins || reset), .push(takes_dimension && in_inner && (!cutting || splits)),
        .count(splits ? quotient : count), .stride, .step, .guard, .start(32'd0), .needs_division(),
        .dividend(), .divisor(), .divided(1'b0), .quotient, .remainder, .space(inner));

    // ---- Going through the records

    logic [31:0] lane_points, group_points;
    logic [2:0] guards_taken;
    logic [32*types::GUARDS-1:0] origins, limits;

    assign busy = in_space || guards_left != 0 || divides;
    assign guards_taken = in_space ? 0 : guards_left > 4 ? 4 : guards_left;
    assign words_taken = begins ? 4'd3 + 4'(has_pad) + {2'd0, has_index, 1'b0}
                       : takes_dimension ? 4'd2 + 4'(has_moves) + 4'(guard != 0)
                       : {guards_taken, 1'b0};

    always_ff @(posedge clk) begin
        waited <= divides && !divided ? waited + 1 : 0;
        if (begins) begin
            {guards_left, inner_left, groups_left, lanes_left} <= format[22:8];
            {lane_points, group_points, later_moves} <= {32'd1, 32'd1, 32'd0};
            columns_left <= columns;
            starts_space <= 1;
        end else if (takes_dimension) begin
            later_moves <= moves >> 4;
            starts_space <= (in_lanes ? lanes_left : in_groups ? groups_left : inner_left) == 1;
            if (in_lanes) {lanes_left, lane_points} <= {lanes_left - 4'd1, lane_points * count};
            if (in_groups) {groups_left, group_points} <= {groups_left - 4'd1, group_points * count};
            if (in_inner) inner_left <= inner_left - 1;
            if (cutting) columns_left <= splits ? 1 : columns_left / count[6:0];
        end else if (guards_taken != 0) begin
            for (int g = 0; g < types::GUARDS; g++)
                if ((g < 4) == (guards_left == guard_count))
                    {limits[32*g+:32], origins[32*g+:32]} <= words[64*(g%4)+:64];
            guards_left <= guards_left - guards_taken;
        end
        if (reset || uncut) {lanes_left, groups_left, inner_left, guards_left} <= 0;
    end

    function automatic logic [31:0] active(input logic [31:0] points, input logic [31:0] first,
                                           input logic [31:0] most);
        active = points <= first ? 0 : points - first < most ? points - first : most;
    endfunction

    assign pattern = {element_shift, lane_bits, by_column, guard_count, pitch,
                      active(lane_points, lane_start, item_limit),
                      active(group_points, group_start, hw::PES >> lane_bits), base, pad,
                      index_limit, index_stride, origins, limits, lanes, groups, inner};
endmodule
