// One PE's addresses: it locates its item, and then makes a request of each piece.
module address_generator (
    input logic clk,
    input logic [11:0] number,
    input types::locate_t locate,
    input types::coverage_t coverage,
    input logic requests,
    input types::piece_t piece,
    input logic [31:0] index,
    output logic [63:0] request  // {address, ticket}, with all the ways that the piece touches
);
    localparam int SUMS = 32 * types::GUARDS;

    logic [hw::PE_BITS-1:0] carry;
    logic [27:0] partial_offset, offset;
    logic [SUMS-1:0] partial_coordinates, coordinates;
    logic active;

    // ---- The locator's stage

    always_ff @(posedge clk)
        if (locate.valid) begin : locating
            logic [12:0] lane, group;
            logic [25:0] next;
            logic [27:0] moved_offset;
            logic [31:0] moved;
            logic [SUMS-1:0] moved_coordinates;
            logic wraps;
            lane = 13'(place::lane_of(number, coverage.lane_bits, coverage.by_column));
            group = 13'(place::group_of(number, coverage.lane_bits, coverage.by_column));
            next = place::advance(!locate.starts_space ? 13'(carry) : locate.of_groups ? group : lane,
                                  locate.room, locate.count);
            wraps = next[25:13] != 0;
            moved_offset = (locate.first ? 0 : partial_offset) + (wraps ? 0 : locate.offset) +
                           28'(next[hw::PE_BITS-1:0]) * locate.stride;
            moved = (wraps ? 0 : locate.coordinate) + 32'(next[hw::PE_BITS-1:0]) * locate.step;
            moved_coordinates = locate.first ? 0 : partial_coordinates;
            for (int g = 0; g < types::GUARDS; g++)
                if (locate.guard == 4'(g + 1))
                    moved_coordinates[32*g+:32] = moved_coordinates[32*g+:32] + moved;
            carry <= next[13+:hw::PE_BITS];
            partial_offset <= moved_offset;
            partial_coordinates <= moved_coordinates;
            if (locate.last) begin
                offset <= moved_offset;
                coordinates <= moved_coordinates;
                active <= lane < coverage.lanes && group < coverage.groups;
            end
        end

    // ---- The request stage

    // Bytes of the piece before element `count`, which is signed and may lie outside it.
    function automatic logic [5:0] bytes_before(input logic [33:0] count);
        if (count[33]) bytes_before = 0;
        else if (count >= 34'(piece.bytes) >> piece.element_shift) bytes_before = piece.bytes;
        else bytes_before = count[5:0] << piece.element_shift;
    endfunction

    always_ff @(posedge clk)
        if (requests) begin : requesting
            logic [27:0] address;
            logic [31:0] coordinate, run_coordinate, run_limit;
            logic [33:0] start;
            logic [1:0] further;  // lines after the first
            logic [3:0] ways;
            logic exists;
            address = offset + piece.offset[27:0];
            if (piece.indexed) address = address + 28'(index * piece.index_stride);
            exists = !piece.indexed || index < piece.index_limit;
            run_coordinate = 0;
            run_limit = hw::PIECE_BYTES;
            for (int g = 0; g < types::GUARDS; g++)
                if (4'(g) < piece.guard_count) begin
                    coordinate = coordinates[32*g+:32] + piece.coordinates[32*g+:32];
                    if (piece.run_guard == 4'(g + 1)) begin
                        run_coordinate = coordinate;
                        run_limit = piece.limits[32*g+:32];
                    end else if (coordinate[31] || coordinate >= piece.limits[32*g+:32]) exists = 0;
                end
            start = -{{2{run_coordinate[31]}}, run_coordinate};
            further = 2'((6'(address[3:0]) + piece.bytes - 6'd1) >> 4);
            ways = 0;
            for (int way = 0; way < hw::WAYS; way++)
                ways[way] = active && !piece.silent &&
                            (2'(way) - address[5:4] & 2'(hw::WAYS - 1)) <= further;
            request <= {4'd0, address, ways, 5'd0, active, bytes_before(start),
                        exists ? bytes_before(start + 34'(run_limit)) : 6'd0, address[9:0]};
        end
endmodule
