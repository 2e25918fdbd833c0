// Reads and decodes the descriptors of queued instructions, in order, and delivers each to its engine.
module descriptor_unit (
    input logic clk, reset,
    output logic booted,

    input logic job_valid,
    input types::job_t new_job,
    output logic jobs_full, jobs_done,

    output logic flow_valid, load_valid, store_valid, operation_valid,
    input logic operation_taken,
    output types::flow_t flow,
    output types::transfer_t transfer,
    output types::operation_t operation,
    output types::pattern_t main, zeros, scales,

    output logic near_valid,
    output logic [25:0] near_line,
    input logic [511:0] near_data,

    output logic request,
    output logic [25:0] request_line,
    input logic fill,
    input logic [25:0] fill_line,
    input logic [511:0] fill_data
);
    localparam logic [1:0] IDLE = 0, HEADER = 1, BODY = 2;
    localparam logic [2:0] MAIN = 1, ZEROS = 2, SCALES = 4;

    types::job_t job;
    logic [$clog2(hw::DESCRIPTOR_QUEUE):0] jobs;
    logic [1:0] phase;
    logic is_flow, is_transfer, is_requant, delivered;

    fifo #(.WIDTH($bits(job)), .DEPTH(hw::DESCRIPTOR_QUEUE)) queue (
        .clk, .reset, .push(job_valid), .in(new_job), .pop(delivered), .head(job), .count(jobs));

    assign jobs_full = 32'(jobs) == hw::DESCRIPTOR_QUEUE;
    assign jobs_done = jobs == 0;
    assign is_flow = job.op <= isa::DRAIN_INDEXED;
    assign is_transfer = job.op >= isa::DMA_LOAD;
    assign is_requant = job.op == isa::REQUANT;

    logic begins, reading, at_header;
    logic [8:0] position, transfer_position;
    logic [287:0] words;

    assign begins = phase == IDLE && !jobs_done;
    assign at_header = phase == HEADER && !reading;

    descriptor_reader reader (
        .clk, .reset, .begins, .cached(job.cached), .address(job.descriptor), .reading,
        .position(is_transfer ? transfer_position : position), .words, .settled(booted),
        .near_valid, .near_line, .near_data, .request, .request_line, .fill, .fill_line, .fill_data);

    // ---- The body

    logic [2:0] patterns_left, next_role, role;
    logic transfer_busy, pattern_busy, pattern_begins, has_columns, uncut, serial, delivers;
    logic [3:0] words_taken;
    types::pattern_t pattern, earlier_main, earlier_zeros;

    assign next_role = patterns_left & -patterns_left;
    assign has_columns = !is_flow && !serial && (next_role != MAIN || operation.main_table);
    assign pattern_begins = phase == BODY && !pattern_busy && patterns_left != 0;
    assign delivers = phase == BODY && !pattern_busy && !transfer_busy && patterns_left == 0;

    transfer_parser transfer_parser (
        .clk, .reset, .begins(at_header && is_transfer), .job, .position(transfer_position), .words,
        .busy(transfer_busy), .transfer);

    pattern_parser pattern_parser (
        .clk, .reset(reset || delivered), .begins(pattern_begins),
        .new_base(next_role == MAIN ? job.second
                : next_role == SCALES && !is_requant ? job.scales : job.fourth),
        .lane_start(job.lane_start), .group_start(job.group_start), .is_flow,
        .columns(has_columns ? operation.columns : 7'd1), .words, .words_taken, .busy(pattern_busy),
        .uncut, .pattern);

    assign main = role == MAIN ? pattern : earlier_main;
    assign zeros = role == ZEROS ? pattern : earlier_zeros;
    assign scales = pattern;
    assign flow = {job.op == isa::DRAIN || job.op == isa::DRAIN_INDEXED,
                   job.op >= isa::FILL_INDEXED, 14'd0, job.fourth[15:0], job.third};

    assign flow_valid = delivers && is_flow;
    assign load_valid = delivers && job.op == isa::DMA_LOAD;
    assign store_valid = delivers && job.op == isa::DMA_STORE;
    assign operation_valid = delivers && !is_flow && !is_transfer;
    assign delivered = delivers && (!operation_valid || operation_taken);

    // ---- The header, with the fields of a mac or requant

    logic [31:0] options;
    logic scaled;

    assign options = words[63:32];
    assign scaled = options[18];

    task automatic take_mac;
        operation.clear <= options[16];
        operation.float_sums <= 0;
        {operation.scale_table, operation.zero_table, operation.main_table} <= {options[18:17], 1'b1};
        operation.stream_type <= options[12:8];
        operation.scale_type <= options[28:24];
        operation.window_pitch <= words[96+:16];
        operation.columns <= words[128+:7];
        operation.depth <= words[160+:17];
        operation.lrm_zero <= words[192+:17];
        operation.stream_zero <= words[224+:17];
        operation.block <= scaled ? words[256+:17] : words[160+:17];
        patterns_left <= {options[18:17], 1'b1};
        position <= scaled ? 9 : 8;
    endtask

    // To the stream engine, the biases are a stream of depth 1.
    task automatic take_requant;
        operation.clear <= 0;
        {operation.scale_table, operation.main_table, operation.float_sums} <= options[10:8];
        operation.zero_table <= 0;
        {operation.stream_type, operation.scale_type} <= {dtype::F32, dtype::F32};
        {operation.depth, operation.block} <= {17'd1, 17'd1};
        operation.columns <= words[96+:7];
        operation.scale <= words[128+:32];
        operation.lrm_zero <= words[160+:17];
        {operation.most, operation.least} <= words[192+:64];
        patterns_left <= {options[10], 2'b01};
        position <= 8;
    endtask

    always_ff @(posedge clk) begin
        position <= position + 9'(words_taken);
        if (begins) {phase, position, serial} <= {HEADER, 9'd0, 1'b0};
        if (at_header) begin
            phase <= BODY;
            {operation.requant, operation.serial} <= {is_requant, serial};
            operation.lrm_type <= options[4:0];
            operation.windows <= words[64+:7];
            operation.lrm_address <= job.third[15:0];
            if (is_flow || is_transfer) {patterns_left, position} <= {3'(is_flow), 9'd1};
            else if (is_requant) take_requant;
            else take_mac;
        end
        if (pattern_begins) begin
            if (role == MAIN) earlier_main <= pattern;
            if (role == ZEROS) earlier_zeros <= pattern;
            role <= next_role;
            patterns_left <= patterns_left & ~next_role;
        end
        if (uncut) {phase, position, serial} <= {HEADER, 9'd0, 1'b1};
        if (delivered || reset) phase <= IDLE;
    end
endmodule
