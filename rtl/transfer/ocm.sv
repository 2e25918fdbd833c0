// The OCM's banks, and the way from them to the PEs. A client has them in cycle t; they are accessed
// in t + 1; and what was read is on `lines` in t + OCM_LATENCY - 1. One client comes at a time.
module ocm (
    input logic clk, reset,

    input types::access_t scalar,

    input logic row_write, row_read,
    input logic [27:0] row_address,
    input logic [hw::ROW_BYTES-1:0] row_mask,
    input logic [hw::ROW_BITS-1:0] row_data,

    input types::beat_t beat,
    input logic [hw::BANKS-1:0] beat_banks,
    input logic [32*hw::BANKS-1:0] beat_lines,
    input logic [32*hw::PES-1:0] beat_tickets,
    input logic [hw::PIECE_BITS*hw::PES-1:0] drained,

    output logic [hw::ROW_BITS-1:0] lines,
    output types::beat_t arriving,  // with `lines`
    output logic [32*hw::PES-1:0] tickets,
    output types::beat_t landed  // a cycle later, if it closed
);
    localparam int ROW_INDEX = $clog2(hw::ROWS);

    // ---- Cycle t

    logic [hw::BANKS-1:0] enables;
    logic [32*hw::BANKS-1:0] addresses;  // of lines
    logic write;
    logic [hw::ROW_BYTES-1:0] mask;
    logic [hw::ROW_BITS-1:0] data;
    types::beat_t accessing;
    logic [32*hw::PES-1:0] accessing_tickets;

    // Every fourth byte of the row gets the same data, and the mask says which count.
    task automatic take_scalar;
        logic [27:0] last;
        logic [hw::ROW_BYTES-1:0] bytes;
        last = scalar.address[27:0] + 28'(scalar.bytes) - 1;
        bytes = ~({hw::ROW_BYTES{1'b1}} << scalar.bytes);
        for (int b = 0; b < hw::BANKS; b++) begin
            enables[b] <= scalar.address[4+:hw::SIDE_BITS] == (hw::SIDE_BITS)'(b) ||
                          last[4+:hw::SIDE_BITS] == (hw::SIDE_BITS)'(b);
            addresses[32*b+:32] <= {8'd0, b == 0 ? last[27:4] : scalar.address[27:4]};
        end
        write <= scalar.write;
        mask <= (hw::ROW_BYTES)'({bytes, bytes} << scalar.address[hw::ROW_SHIFT-1:0] >> hw::ROW_BYTES);
        data <= {(hw::ROW_BYTES / 4){32'({2{scalar.data}} << 8 * scalar.address[1:0] >> 32)}};
    endtask

    always_ff @(posedge clk) begin
        enables <= 0;
        if (scalar.valid) take_scalar;
        else if (row_write || row_read) begin
            for (int b = 0; b < hw::BANKS; b++) enables[b] <= row_read || row_mask[16*b+:16] != 0;
            addresses <= {hw::BANKS{32'(row_address[27:4])}};
            write <= row_write;
            mask <= row_mask;
            data <= row_data;
        end else if (beat.valid) begin
            enables <= beat_banks;
            addresses <= beat_lines;
            write <= beat.target == types::FROM_LRM;
            accessing_tickets <= beat_tickets;
        end
        accessing <= beat;
        if (reset) {enables, accessing.valid} <= 0;
    end

    // ---- Cycle t + 1

    logic drains, has_read;
    logic [hw::ROW_BYTES-1:0] drain_mask;
    logic [hw::ROW_BITS-1:0] drain_data, read_data;

    assign drains = accessing.valid && accessing.target == types::FROM_LRM;

    drain_crossbar crossbar (
        .enable(drains), .tickets(accessing_tickets), .pieces(drained), .mask(drain_mask),
        .data(drain_data));

    for (genvar b = 0; b < hw::BANKS; b++) begin : bank
        ocm_bank memory (
            .clk, .enable(enables[b]), .write, .row(addresses[32*b+hw::SIDE_BITS+:ROW_INDEX]),
            .write_mask(drains ? drain_mask[16*b+:16] : mask[16*b+:16]),
            .write_data(drains ? drain_data[128*b+:128] : data[128*b+:128]),
            .read_data(read_data[128*b+:128]));
    end

    always_ff @(posedge clk) has_read <= enables != 0 && !write;

    // ---- The way back

    types::beat_t delayed;
    logic arrives;

    delay_line #(.WIDTH(hw::ROW_BITS), .CYCLES(hw::OCM_LATENCY - 3)) data_stages (
        .clk, .reset, .in_valid(has_read), .in(read_data), .out_valid(), .out(lines), .busy());
    delay_line #(.WIDTH(32 * hw::PES), .CYCLES(hw::OCM_LATENCY - 2)) ticket_stages (
        .clk, .reset, .in_valid(accessing.valid && !drains), .in(accessing_tickets), .out_valid(),
        .out(tickets), .busy());
    delay_line #(.WIDTH($bits(delayed)), .CYCLES(hw::OCM_LATENCY - 2)) beat_stages (
        .clk, .reset, .in_valid(accessing.valid), .in(accessing), .out_valid(arrives), .out(delayed),
        .busy());

    always_comb begin
        arriving = delayed;
        arriving.valid = arrives && delayed.target != types::FROM_LRM;
    end

    always_ff @(posedge clk) begin
        landed <= delayed;
        landed.valid <= !reset && arrives && delayed.closes;
    end
endmodule
