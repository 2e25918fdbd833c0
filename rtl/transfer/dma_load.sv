// Asks external memory for bursts, and moves the lines that come back into rows of the OCM.
module dma_load (
    input logic clk, reset,
    input logic push,
    input types::transfer_t new_transfer,
    output logic completes,

    output logic burst_valid,
    output logic [57:0] burst_line,
    output logic [31:0] burst_lines,
    input logic burst_ready,
    output logic [7:0] room,
    input logic [7:0] count,
    input logic [hw::ROW_BITS-1:0] arriving,

    input logic ocm_free,
    output logic writes,
    output logic [27:0] row_address,
    output logic [hw::ROW_BYTES-1:0] row_mask,
    output logic [hw::ROW_BITS-1:0] row_data
);
    localparam int RING = 4 * hw::PORT_LINES, RING_BITS = $clog2(RING);

    // ---- Requests

    logic [63:0] burst_address;
    logic [31:0] burst_bytes;

    transfer_walker #(.BURSTS(1)) burst_walker (
        .clk, .reset, .push, .new_transfer, .valid(burst_valid), .external_address(burst_address),
        .ocm_address(), .bytes(burst_bytes), .ends_row(), .ends_burst(), .ends_transfer(),
        .advance(burst_valid && burst_ready));

    assign burst_line = burst_address[63:6];
    assign burst_lines = (32'(burst_address[5:0]) + burst_bytes + 63) >> 6;

    // ---- The lines that have come

    logic [511:0] ring[RING];
    logic [RING_BITS-1:0] head;
    logic [7:0] held, needed, consumed;
    logic [63:0] external_address;
    logic [27:0] ocm_address;
    logic [31:0] bytes, end_byte;
    logic valid, ends_row, ends_burst, ends_transfer, moves, full, last;

    transfer_walker segment_walker (
        .clk, .reset, .push, .new_transfer, .valid, .external_address, .ocm_address, .bytes,
        .ends_row, .ends_burst, .ends_transfer, .advance(moves));

    function automatic logic [RING_BITS-1:0] after_head(input logic [7:0] lines);
        after_head = head + lines[RING_BITS-1:0];
    endfunction

    assign end_byte = 32'(external_address[5:0]) + bytes;
    assign needed = 8'((end_byte + 63) >> 6);
    assign moves = valid && held >= needed && (!full || ocm_free);
    assign consumed = !moves ? 0 : ends_burst ? needed : 8'(end_byte >> 6);
    assign room = 8'(RING) - held < 8'(hw::PORT_LINES) ? 8'(RING) - held : 8'(hw::PORT_LINES);

    always_ff @(posedge clk) begin
        for (int i = 0; i < hw::PORT_LINES; i++)
            if (8'(i) < count) ring[after_head(held+8'(i))] <= arriving[512*i+:512];
        head <= reset ? 0 : after_head(consumed);
        held <= reset ? 0 : held + count - consumed;
    end

    // ---- The row buffer

    assign writes = full && ocm_free;
    assign completes = writes && last;

    always_ff @(posedge clk) begin
        if (writes) {full, row_mask} <= 0;
        if (moves) begin : merging
            logic [hw::ROW_BITS+511:0] window;
            logic [hw::ROW_BITS-1:0] segment;
            logic [hw::ROW_BYTES-1:0] mask;
            logic [hw::ROW_SHIFT-1:0] offset;
            for (int i = 0; i <= hw::PORT_LINES; i++) window[512*i+:512] = ring[after_head(8'(i))];
            offset = ocm_address[hw::ROW_SHIFT-1:0];
            segment = (hw::ROW_BITS)'(window >> 8 * external_address[5:0]);
            segment = segment << 8 * offset;
            mask = ~({hw::ROW_BYTES{1'b1}} << bytes[hw::ROW_SHIFT:0]) << offset;
            for (int b = 0; b < hw::BANKS; b++)
                row_data[128*b+:128] <=
                    place::merged(row_data[128*b+:128], segment[128*b+:128], mask[16*b+:16]);
            row_mask <= full ? mask : mask | row_mask;
            {full, last, row_address} <= {ends_row, ends_transfer, ocm_address};
        end
        if (reset) {full, row_mask} <= 0;
    end
endmodule
