// Runs fills and drains, one at a time: locates each item, requests its pieces, and works the LRMs'
// flow port.
module flow_engine (
    input logic clk, reset,
    input logic run,  // no other client has the OCM

    input logic push,
    input types::flow_t new_flow,
    input types::pattern_t new_pattern,
    output logic completes,

    output types::beat_t beat,
    output logic [hw::BANKS-1:0] banks,
    output logic [32*hw::BANKS-1:0] lines,
    output logic [32*hw::PES-1:0] tickets,
    input types::beat_t landed,

    output types::move_t move, returned,  // now, and a cycle ago
    input logic [32*hw::PES-1:0] indices
);
    types::flow_t flow;
    types::layout_t layout;
    types::space_t lanes, groups, inner;
    logic valid, finishes;

    assign finishes = beat.closes && beat.ends_flow;

    work_queue #(.WIDTH($bits(new_flow) + $bits(new_pattern)), .DEPTH(hw::FLOW_QUEUE)) queue (
        .clk, .reset, .push, .in({new_flow, new_pattern}), .may_load(run), .finish(finishes), .valid,
        .current({flow, layout, lanes, groups, inner}));

    function automatic logic [2:0] last_word_of(input logic [5:0] bytes);
        last_word_of = 3'((bytes - 6'd1) >> 2);
    endfunction

    // ---- Items

    types::locate_t locate;
    types::coverage_t coverage;
    logic [31:0] items_located, items_left;
    logic [15:0] item_offset;  // in the LRM, of the item that is being located
    logic [12:0] lane_count;
    logic all_located, located, last_item, has_item, ends_item;

    assign lane_count = 13'd1 << layout.lane_bits;
    assign items_left = layout.items - items_located;
    assign last_item = items_left <= 32'(lane_count) || layout.groups == 0;
    assign coverage = {layout.lane_bits, layout.by_column, place::saturated(items_left),
                       layout.groups[12:0]};

    locator locator (
        .clk, .reset, .run, .valid(valid && !all_located), .which(2'd0), .first(items_located == 0),
        .distance(lane_count), .lanes, .groups, .output_free(!has_item || ends_item), .located,
        .command(locate));

    always_ff @(posedge clk) begin
        if (located) begin
            items_located <= items_located + 32'(lane_count);
            item_offset <= item_offset + layout.pitch[15:0];
            all_located <= last_item;
        end
        has_item <= !reset && (located || (has_item && !ends_item));
        if (reset || finishes) {items_located, item_offset, all_located} <= 0;
    end

    // ---- Pieces. A drain reads each from the LRM, and an indexed flow first reads the item's index.

    types::piece_t walked, piece;
    types::beat_t new_beat;
    logic [15:0] lrm_address, index_offset;
    logic [7:0] fills_on_their_way;
    logic [2:0] word, cooldown;
    logic [1:0] index_cycles;
    logic last_piece, port_free, needs_index, reads_index, reads_word, last_word;
    logic can_request, requests;

    walker walker (
        .clk, .reset, .valid(has_item), .layout, .space(inner), .most(6'(hw::PIECE_BYTES)),
        .advance(requests), .piece(walked), .last(last_piece));

    assign port_free = fills_on_their_way == 0;
    assign needs_index = flow.indexed && index_cycles != 2;
    assign reads_index = run && has_item && needs_index && port_free;
    assign last_word = word == last_word_of(walked.bytes);
    assign reads_word = run && has_item && flow.drain && !needs_index && port_free &&
                        (!last_word || can_request);
    assign requests = flow.drain ? reads_word && last_word : has_item && !needs_index && can_request;
    assign ends_item = requests && last_piece;
    assign new_beat = {2'b00, all_located && last_piece, flow.drain ? types::FROM_LRM : types::TO_LRM,
                       2'd0, walked.bytes, lrm_address, layout.pad};

    always_comb begin
        piece = walked;
        piece.indexed = flow.indexed;
    end

    beat_unit beats (
        .clk, .reset, .run, .locate, .coverage, .can_request, .requests, .piece, .new_beat, .indices,
        .may_close(cooldown == 0), .beat, .banks, .lines, .tickets);

    always_ff @(posedge clk) begin
        if (reads_index) index_cycles <= index_cycles + 1;
        if (reads_word) word <= last_word ? 0 : word + 1;
        if (requests) lrm_address <= lrm_address + 16'(walked.bytes);
        if (located) lrm_address <= flow.lrm_address[15:0] + item_offset;
        if (ends_item) {index_cycles, index_offset} <= {2'd0, index_offset + 16'd4};
        if (beat.closes && beat.target == types::TO_LRM) cooldown <= last_word_of(beat.bytes);
        else if (run && cooldown != 0) cooldown <= cooldown - 1;
        if (reset || finishes) index_offset <= 0;
        if (reset) {index_cycles, word, cooldown} <= 0;
    end

    // ---- A fill's piece goes into the LRM once it has landed

    types::beat_t writing;
    logic [2:0] written;
    logic ends_writing;

    assign ends_writing = writing.valid && written == last_word_of(writing.bytes);
    assign completes = (ends_writing && writing.ends_flow) ||
                       (landed.valid && landed.target == types::FROM_LRM && landed.ends_flow);

    always_comb begin
        move.read = reads_word || (reads_index && index_cycles == 0);
        move.write = writing.valid;
        move.index = needs_index;
        move.ends_piece = last_word;
        move.word = writing.valid ? written : word;
        move.bytes = ends_writing ? 3'(writing.bytes - {1'b0, written, 2'd0}) : 4;
        move.address = writing.valid ? writing.lrm_address + 16'({written, 2'd0})
                     : needs_index ? flow.index_address + index_offset
                     : lrm_address + 16'({word, 2'd0});
    end

    always_ff @(posedge clk) begin
        returned <= move;
        written <= written + 1;
        if (ends_writing) writing.valid <= 0;
        if (landed.valid && landed.target == types::TO_LRM) {writing, written} <= {landed, 3'd0};
        fills_on_their_way <= fills_on_their_way + 8'(requests && !flow.drain) - 8'(ends_writing);
        if (reset) {writing.valid, fills_on_their_way} <= 0;
    end
endmodule
