// Reads rows of the OCM, and offers their segments to external memory.
module dma_store (
    input logic clk, reset,
    input logic push,
    input types::transfer_t new_transfer,

    input logic ocm_free,
    output logic reads,
    output logic [27:0] row_address,
    input logic [hw::ROW_BITS-1:0] ocm_lines,

    output logic store_valid,
    output logic [63:0] store_address,
    output logic [15:0] store_bytes,
    output logic [hw::ROW_BITS-1:0] store_data,
    output logic store_ends_burst, store_ends_transfer,
    input logic store_ready
);
    localparam int PLACE_BITS = $clog2(hw::OCM_LATENCY + 4), PLACES = 1 << PLACE_BITS;

    logic [63:0] external_address;
    logic [31:0] bytes;
    logic [PLACE_BITS:0] reserved, waiting;
    logic valid, ends_row, ends_burst, ends_transfer, has_row, moves, leaves;

    transfer_walker walker (
        .clk, .reset, .push, .new_transfer, .valid, .external_address, .ocm_address(row_address),
        .bytes, .ends_row, .ends_burst, .ends_transfer, .advance(moves));

    assign moves = valid && !reserved[PLACE_BITS] && (has_row || ocm_free);
    assign reads = moves && !has_row;
    assign leaves = store_valid && store_ready;

    always_ff @(posedge clk) begin
        if (moves) has_row <= !ends_row;
        reserved <= reserved + (PLACE_BITS + 1)'(moves) - (PLACE_BITS + 1)'(leaves);
        if (reset) {has_row, reserved} <= 0;
    end

    // ---- The segment meets its row

    logic [81:0] destination;
    logic [hw::ROW_SHIFT-1:0] offset;
    logic [hw::ROW_BITS-1:0] row, segment;
    logic arrives, new_row;

    delay_line #(.WIDTH(83 + hw::ROW_SHIFT), .CYCLES(hw::OCM_LATENCY - 1)) on_its_way (
        .clk, .reset, .in_valid(moves),
        .in({external_address, bytes[15:0], ends_burst, ends_transfer, reads,
             row_address[hw::ROW_SHIFT-1:0]}),
        .out_valid(arrives), .out({destination, new_row, offset}), .busy());

    always_ff @(posedge clk) if (arrives && new_row) row <= ocm_lines;

    always_comb begin
        segment = 0;
        if (arrives) segment = (new_row ? ocm_lines : row) >> 8 * offset;
    end

    fifo #(.WIDTH(82 + hw::ROW_BITS), .DEPTH(PLACES)) segments (
        .clk, .reset, .push(arrives), .in({destination, segment}), .pop(leaves),
        .head({store_address, store_bytes, store_ends_burst, store_ends_transfer, store_data}),
        .count(waiting));

    assign store_valid = waiting != 0;
endmodule
