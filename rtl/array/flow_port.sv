// Moves pieces between the crossbars and a PE's LRM, a word in each cycle.
module flow_port (
    input logic clk,
    input types::beat_t landed,
    input logic active,
    input logic [hw::PIECE_BITS-1:0] piece,

    input types::move_t move, returned,
    output logic [2:0] write_bytes,
    output logic [31:0] write_data,
    input logic [31:0] read_data,

    output logic [hw::PIECE_BITS-1:0] drained,
    output logic [31:0] index
);
    localparam int WORD_BITS = $clog2(hw::PIECE_BYTES / 4);

    logic [hw::PIECE_BITS-1:0] words;  // of a fill or a drain, which never overlap here
    logic fills;

    assign write_bytes = move.write && fills ? move.bytes : 0;
    assign write_data = words[32*move.word[WORD_BITS-1:0]+:32];

    always_ff @(posedge clk) begin
        if (landed.valid && landed.target == types::TO_LRM) begin
            fills <= active;
            words <= piece;
        end
        if (returned.read && returned.index) index <= read_data;
        if (returned.read && !returned.index) begin : collecting
            logic [hw::PIECE_BITS-1:0] collected;
            collected = words;
            collected[32*returned.word[WORD_BITS-1:0]+:32] = read_data;
            words <= collected;
            if (returned.ends_piece) drained <= collected;
        end
    end
endmodule
