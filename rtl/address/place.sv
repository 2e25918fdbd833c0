// Where a PE is in a pattern's spaces, and where its piece is in the OCM.
package place;
    function automatic logic [11:0] lane_of(input logic [11:0] number, input logic [3:0] lane_bits,
                                            input logic by_column);
        lane_of = by_column ? number >> 4'(hw::PE_BITS) - lane_bits : number & ~(12'hfff << lane_bits);
    endfunction

    function automatic logic [11:0] group_of(input logic [11:0] number, input logic [3:0] lane_bits,
                                             input logic by_column);
        group_of = lane_of(number, 4'(hw::PE_BITS) - lane_bits, !by_column);
    endfunction

    // No PE is further than this from the first, so larger counts need not be told apart.
    function automatic logic [12:0] saturated(input logic [31:0] count);
        saturated = count > 2 * hw::PES - 1 ? 13'(2 * hw::PES - 1) : count[12:0];
    endfunction

    // Moves `distance` on, in a dimension of `count` indices of which `room` are left. Gives {the
    // times that it wraps, the new index}; or, if it does not wrap, {0, distance}.
    function automatic logic [25:0] advance(input logic [12:0] distance, input logic [12:0] room,
                                            input logic [12:0] count);
        logic [hw::PE_BITS:0] beyond, wraps;
        beyond = distance[hw::PE_BITS:0] - room[hw::PE_BITS:0];
        wraps = beyond / count[hw::PE_BITS:0];
        beyond = beyond - wraps * count[hw::PE_BITS:0];
        advance = distance < room ? 26'(distance) : {13'(wraps) + 13'd1, 13'(beyond)};
    endfunction

    // Of the WAYS lines from `first` on, the one that goes in `way`.
    function automatic logic [23:0] line_of(input logic [23:0] first, input logic [1:0] way);
        line_of = (first + 24'(hw::WAYS - 1) - 24'(way)) & ~(24'(hw::WAYS - 1)) | 24'(way);
    endfunction

    function automatic logic [hw::SIDE_BITS-1:0] bank_of(input logic [9:0] address,
                                                         input logic [1:0] way);
        bank_of = (hw::SIDE_BITS)'(line_of(24'(address[9:4]), way));
    endfunction

    // A bit for each of the bytes [first, last) of a piece.
    function automatic logic [31:0] existing(input logic [5:0] first, input logic [5:0] last);
        existing = 32'hffffffff << first & ~(32'hffffffff << last);
    endfunction

    // `line`, with those of its bytes replaced by `part`'s for which `mask` has a bit.
    function automatic logic [127:0] merged(input logic [127:0] line, input logic [127:0] part,
                                            input logic [15:0] mask);
        logic [31:0] bits;
        for (int i = 0; i < 4; i++) begin
            bits = {{8{mask[4*i+3]}}, {8{mask[4*i+2]}}, {8{mask[4*i+1]}}, {8{mask[4*i]}}};
            merged[32*i+:32] = line[32*i+:32] & ~bits | part[32*i+:32] & bits;
        end
    endfunction
endpackage
