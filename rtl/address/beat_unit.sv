// An engine's way to the OCM: an address generator for each PE, and the arbiter behind them.
module beat_unit (
    input logic clk, reset,
    input logic run,

    input types::locate_t locate,
    input types::coverage_t coverage,

    output logic can_request,
    input logic requests,
    input types::piece_t piece,
    input types::beat_t new_beat,
    input logic [32*hw::PES-1:0] indices,

    input logic may_close,
    output types::beat_t beat,  // valid in each cycle in which it has the OCM
    output logic [hw::BANKS-1:0] banks,
    output logic [32*hw::BANKS-1:0] lines,
    output logic [32*hw::PES-1:0] tickets
);
    logic [64*hw::PES-1:0] asked;
    types::beat_t current;
    logic one_by_one, busy, closes;

    for (genvar p = 0; p < hw::PES; p++) begin : pe
        address_generator generator (
            .clk, .number(12'(p)), .locate, .coverage, .requests, .piece, .index(indices[32*p+:32]),
            .request(asked[64*p+:64]));
    end

    bank_arbiter arbiter (
        .clk, .reset, .run, .loads(requests), .requests(asked), .one_by_one, .may_close, .busy,
        .closes, .banks, .lines, .tickets);

    assign can_request = run && (!busy || closes);

    always_ff @(posedge clk) if (requests) {current, one_by_one} <= {new_beat, piece.indexed};

    always_comb begin
        beat = current;
        beat.valid = run && busy;
        beat.closes = closes;
    end
endmodule
