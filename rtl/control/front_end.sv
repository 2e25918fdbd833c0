// Fetches and decodes. Its BRANCH_PENALTY stages all move when the issue stage is empty or issues.
module front_end (
    input logic clk, reset,
    input logic [31:0] entry,
    input logic start,
    output logic booted,

    output logic valid,
    output logic [31:0] pc,
    output types::instruction_t instruction,
    input logic issues, jumps,
    input logic [31:0] target,

    output logic request,
    output logic [25:0] request_line,
    input logic fill,
    input logic [25:0] fill_line,
    input logic [511:0] fill_data
);
    localparam int LATER_STAGES = hw::BRANCH_PENALTY - 1;

    logic started;

    delay_line #(.WIDTH(1), .CYCLES(hw::PIPELINE_STAGES - 1 - hw::BRANCH_PENALTY)) start_up (
        .clk, .reset, .in_valid(start), .in(1'b0), .out_valid(started), .out(), .busy());

    // ---- The first stage has the cache's answer for fetch_pc

    logic fetching, fetched, moves;
    logic [31:0] fetch_pc, next_pc;
    logic [1:0] hits;
    logic [1023:0] lines;
    types::instruction_t decoded;

    decoder decoder (.words(lines[32*fetch_pc[5:2]+:64]), .instruction(decoded));

    assign fetched = fetching && hits[0] && (hits[1] || !decoded.lane || fetch_pc[5:2] != 15);
    assign moves = !valid || issues;
    assign next_pc = fetch_pc + (!fetched || !moves ? 0 : decoded.lane ? 8 : 4);

    always_ff @(posedge clk) begin
        fetching <= !reset && started && !jumps;
        fetch_pc <= reset ? entry : jumps ? target : next_pc;
    end

    // ---- The later stages, of which the last is the issue stage

    logic [LATER_STAGES:0] later_occupied, occupied;

    stages #(.WIDTH(32 + $bits(decoded)), .CYCLES(LATER_STAGES)) later (
        .clk, .busy(moves), .in({fetch_pc, decoded}), .out({pc, instruction}));

    assign occupied = later_occupied | (LATER_STAGES + 1)'(fetched);
    assign valid = occupied[LATER_STAGES];

    always_ff @(posedge clk)
        if (reset || jumps) later_occupied <= 0;
        else if (moves) later_occupied <= occupied << 1;

    // Only an instruction that is sure to execute enters its line.
    line_cache #(.BYTES(hw::ICACHE_BYTES)) cache (
        .clk, .reset, .settled(booted), .read(!fetched || moves), .read_line(next_pc[31:6]), .hits,
        .data(lines), .enter(valid || !started || (fetching && later_occupied == 0)),
        .enter_line(valid ? pc[31:6] : fetch_pc[31:6] + 26'(fetching && hits[0] && !fetched)),
        .request, .request_line, .fill, .fill_line, .fill_data);
endmodule
