// Fetches the stream and tables of a mac or requant into the PEs' stream buffers, ahead of its steps.
module stream_engine (
    input logic clk, reset,
    input logic run,  // no client above it has the OCM

    input logic offered,
    output logic takes,
    input types::operation_t new_operation,
    input types::pattern_t new_main, new_zeros, new_scales,

    // For the step sequencer
    output types::operation_t operation,
    output types::layout_t layout,
    output logic entry_pushed,
    output types::entry_t entry,
    input logic entry_freed,

    output types::beat_t beat,
    output logic [hw::BANKS-1:0] banks,
    output logic [32*hw::BANKS-1:0] lines,
    output logic [32*hw::PES-1:0] tickets
);
    localparam logic [1:0] MAIN = 0, ZEROS = 1, SCALES = 2;

    types::layout_t zero_layout, scale_layout;
    types::space_t main_columns, main_groups, main_depth;
    types::space_t zero_columns, zero_groups, zero_depth;
    types::space_t scale_columns, scale_groups, scale_depth;
    logic valid;

    assign takes = offered && !valid;

    always_ff @(posedge clk)
        if (takes) begin
            operation <= new_operation;
            {layout, main_columns, main_groups, main_depth} <= new_main;
            {zero_layout, zero_columns, zero_groups, zero_depth} <= new_zeros;
            {scale_layout, scale_columns, scale_groups, scale_depth} <= new_scales;
        end

    // ---- Which beat is next

    types::piece_t main_piece, zero_piece, scale_piece;
    logic [16:0] position, in_block, elements;  // in elements
    logic [18:0] bytes_left;  // of the block
    logic [6:0] column, columns, width;
    logic [2:0] bit_shift;
    logic [1:0] which;
    logic zeros_made, scales_made, ends_block, ends_depth, last_columns;
    logic located, ends_entry, ends_piece, last;

    assign bit_shift = dtype::bit_shift(operation.stream_type);
    assign bytes_left = 19'({5'd0, operation.block - in_block} << bit_shift >> 3);
    assign elements = operation.requant ? 1 : 17'({main_piece.bytes, 3'd0}) >> bit_shift;
    assign ends_block = in_block + elements == operation.block;
    assign ends_depth = position + elements == operation.depth;
    assign width = operation.serial ? 1 : layout.lane_bits < 4'(hw::FETCHING_LANE_BITS)
                 ? 7'd1 << layout.lane_bits : 7'd1 << hw::FETCHING_LANE_BITS;
    assign last_columns = operation.columns - column <= width;
    assign columns = last_columns ? operation.columns - column : width;
    assign which = operation.zero_table && !zeros_made ? ZEROS
                 : operation.scale_table && ends_block && !scales_made ? SCALES : MAIN;
    assign ends_entry = located && which == MAIN;
    assign ends_piece = ends_entry && (last_columns || operation.serial);
    assign last = ends_depth && last_columns;

    walker main_walker (
        .clk, .reset, .valid, .layout, .space(main_depth),
        .most(bytes_left < 19'(hw::PIECE_BYTES) ? bytes_left[5:0] : 6'(hw::PIECE_BYTES)),
        .advance(ends_piece && operation.main_table), .piece(main_piece), .last());
    walker zero_walker (
        .clk, .reset, .valid(valid && operation.zero_table), .layout(zero_layout),
        .space(zero_depth), .most(6'd1 << zero_layout.element_shift),
        .advance(ends_piece && ends_block && operation.zero_table), .piece(zero_piece), .last());
    walker scale_walker (
        .clk, .reset, .valid(valid && operation.scale_table), .layout(scale_layout),
        .space(scale_depth), .most(6'd1 << scale_layout.element_shift),
        .advance(ends_piece && ends_block && operation.scale_table), .piece(scale_piece), .last());

    always_ff @(posedge clk) begin
        valid <= takes || (valid && !(ends_entry && last));
        if (located) {zeros_made, scales_made} <= {which != MAIN, which == SCALES};
        if (ends_entry && (!operation.serial || ends_depth))
            column <= last_columns ? 0 : column + width;
        if (ends_piece) begin
            position <= ends_depth ? 0 : position + elements;
            in_block <= ends_block ? 0 : in_block + elements;
        end
        if (reset) {valid, zeros_made, scales_made, column, position, in_block} <= 0;
    end

    // ---- Locating it

    types::locate_t locate;
    types::coverage_t coverage;
    logic has_beat, requests;

    assign coverage = {layout.lane_bits, layout.by_column, 13'(columns),
                       layout.items == 0 ? 13'd0 : layout.groups[12:0]};

    locator #(.PATTERNS(3)) locator (
        .clk, .reset, .run, .valid, .which, .first(column == 0), .distance(13'(width)),
        .lanes(which == MAIN ? main_columns : which == ZEROS ? zero_columns : scale_columns),
        .groups(which == MAIN ? main_groups : which == ZEROS ? zero_groups : scale_groups),
        .output_free(!has_beat || requests), .located, .command(locate));

    // ---- Requesting it

    types::piece_t piece;
    types::beat_t new_beat;
    logic [2:0] entries_used;
    logic starts_entry, can_request;

    assign requests = has_beat && can_request &&
                      (!starts_entry || entries_used < 3'(hw::STREAM_ENTRIES));
    assign entry_pushed = requests && new_beat.target == types::TO_PIECE;

    beat_unit beats (
        .clk, .reset, .run, .locate, .coverage, .can_request, .requests, .piece, .new_beat,
        .indices({hw::PES{32'd0}}), .may_close(1'b1), .beat, .banks, .lines, .tickets);

    always_ff @(posedge clk) begin
        has_beat <= located || (has_beat && !requests);
        entries_used <= entries_used + 3'(requests && starts_entry) - 3'(entry_freed);
        if (entry_pushed) new_beat.entry <= new_beat.entry + 1;
        if (located) begin
            starts_entry <= !zeros_made;
            entry <= {last, in_block == 0, ends_block, column, columns, position, elements[7:0]};
            piece <= which == MAIN ? main_piece : which == ZEROS ? zero_piece : scale_piece;
            piece.silent <= which == MAIN && !operation.main_table;
            new_beat.target <= types::TO_PIECE + 3'(which);
            new_beat.pad <= which == MAIN ? layout.pad
                          : which == ZEROS ? zero_layout.pad : scale_layout.pad;
        end
        if (reset) {has_beat, entries_used, new_beat} <= 0;
    end
endmodule
