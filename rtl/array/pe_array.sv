// The PEs, their links, and the broadcast within groups.
module pe_array (
    input logic clk,

    input types::lane_t command,
    input types::retire_t retire,
    output logic [31:0] corner_link,
    output logic trapped,

    input types::step_t step, computing,
    input types::widening_t widening,
    input types::coverage_t coverage,
    input types::finish_t finish,
    input types::operation_t operation,

    input logic [hw::ROW_BITS-1:0] lines,
    input types::beat_t arriving, landed,
    input logic [32*hw::PES-1:0] tickets,
    input types::move_t move, returned,
    output logic [hw::PIECE_BITS*hw::PES-1:0] drained,
    output logic [32*hw::PES-1:0] indices
);
    localparam int N = hw::ARRAY_SIZE;

    logic [31:0] links[hw::PES];
    logic [hw::PES-1:0] traps;
    logic [hw::OPERAND_BITS*hw::PES-1:0] offered, operands;

    assign corner_link = links[0];
    assign trapped = traps != 0;

    group_broadcast broadcast (
        .clk, .enable(widening.valid), .coverage, .lane(widening.lane), .offered, .operands);

    for (genvar p = 0; p < hw::PES; p++) begin : at
        logic [31:0] north, south, east, west;

        assign north = p >= N ? links[(p+hw::PES-N)%hw::PES] : 0;
        assign south = p < hw::PES - N ? links[(p+N)%hw::PES] : 0;
        assign east = p % N != N - 1 ? links[(p+1)%hw::PES] : 0;
        assign west = p % N != 0 ? links[(p+hw::PES-1)%hw::PES] : 0;

        pe pe (
            .clk, .number(12'(p)), .command, .retire, .link(links[p]),
            .neighbours({west, east, south, north}), .traps(traps[p]), .step, .computing, .widening,
            .coverage, .finish, .operation, .offered(offered[hw::OPERAND_BITS*p+:hw::OPERAND_BITS]),
            .operand(operands[hw::OPERAND_BITS*p+:hw::OPERAND_BITS]), .lines, .arriving, .landed,
            .ticket(tickets[32*p+:32]), .move, .returned,
            .drained(drained[hw::PIECE_BITS*p+:hw::PIECE_BITS]), .index(indices[32*p+:32]));
    end
endmodule
