// A PE's end of the crossbar from the OCM: it collects the lines of a beat, and cuts its piece out.
module ocm_port (
    input logic clk,
    input logic [hw::ROW_BITS-1:0] lines,
    input types::beat_t arriving,
    input types::ticket_t ticket,
    input types::beat_t landed,
    output logic active,
    output logic [hw::PIECE_BITS-1:0] piece  // of the beat that has landed
);
    localparam int WINDOW_BITS = 2 * hw::PIECE_BITS, WINDOW_SHIFT = $clog2(2 * hw::PIECE_BYTES);

    // Bytes by address mod 2 * PIECE_BYTES. A stream's beat may come in the middle of a fill's.
    logic [WINDOW_BITS-1:0] fill_window, stream_window;
    logic [WINDOW_SHIFT-1:0] turn;
    logic [5:0] first, last;

    always_ff @(posedge clk)
        if (arriving.valid) begin
            for (int way = 0; way < hw::WAYS; way++)
                if (ticket.ways[way]) begin : tapping
                    logic [127:0] line;
                    line = lines[128*place::bank_of(ticket.address, 2'(way))+:128];
                    if (arriving.target == types::TO_LRM) fill_window[128*way+:128] <= line;
                    else stream_window[128*way+:128] <= line;
                end
            {active, first, last} <= {ticket.active, ticket.first, ticket.last};
            turn <= ticket.address[WINDOW_SHIFT-1:0];
        end

    always_comb begin : cutting
        logic [WINDOW_BITS-1:0] window;
        logic [31:0] exist;
        window = 0;
        exist = 0;
        piece = 0;
        if (landed.valid && landed.target != types::FROM_LRM && active) begin
            window = landed.target == types::TO_LRM ? fill_window : stream_window;
            piece = (hw::PIECE_BITS)'({window[hw::PIECE_BITS-1:0], window} >> 8 * turn);
            exist = place::existing(first, last);
            for (int i = 0; i < hw::PIECE_BYTES / 16; i++)
                piece[128*i+:128] = place::merged({4{landed.pad}}, piece[128*i+:128], exist[16*i+:16]);
        end
    end
endmodule
