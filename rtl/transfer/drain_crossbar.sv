// Merges the pieces of the PEs that a drain's cycle serves into a line for each bank.
module drain_crossbar (
    input logic enable,
    input logic [32*hw::PES-1:0] tickets,
    input logic [hw::PIECE_BITS*hw::PES-1:0] pieces,
    output logic [hw::ROW_BYTES-1:0] mask,
    output logic [hw::ROW_BITS-1:0] data
);
    localparam int WINDOW = 2 * hw::PIECE_BYTES, WINDOW_SHIFT = $clog2(WINDOW);

    always_comb begin : merging
        logic [3:0] ways;
        logic [5:0] first, last;
        logic [9:0] address;
        logic [1:0] way;
        logic [WINDOW_SHIFT-1:0] turn;
        logic [WINDOW-1:0] exist;  // these two are laid out by address mod WINDOW
        logic [8*WINDOW-1:0] window;
        {ways, first, last, address, way, turn, exist} = 0;
        window = 0;
        mask = 0;
        data = 0;
        if (enable)
            for (int p = 0; p < hw::PES; p++) begin
                ways = tickets[32*p+28+:4];
                if (ways != 0) begin
                    {first, last, address} = tickets[32*p+:22];
                    turn = -address[WINDOW_SHIFT-1:0];
                    exist = WINDOW'(place::existing(first, last));
                    exist = WINDOW'({exist, exist} >> turn);
                    window = (8 * WINDOW)'(pieces[hw::PIECE_BITS*p+:hw::PIECE_BITS]);
                    window = (8 * WINDOW)'({window, window} >> 8 * turn);
                    for (int bank = 0; bank < hw::BANKS; bank++) begin
                        way = 2'(bank % hw::WAYS);
                        if (ways[way] && place::bank_of(address, way) == (hw::SIDE_BITS)'(bank)) begin
                            data[128*bank+:128] =
                                place::merged(data[128*bank+:128], window[128*(bank%hw::WAYS)+:128],
                                              exist[16*(bank%hw::WAYS)+:16]);
                            mask[16*bank+:16] = mask[16*bank+:16] | exist[16*(bank%hw::WAYS)+:16];
                        end
                    end
                end
            end
    end
endmodule
