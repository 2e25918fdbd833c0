// One core. docs/timing.md describes it. Every output depends on registers alone.
module gpnpu_core (
    input logic clk,
    input logic reset,  // synchronous, for two cycles
    input logic [31:0] entry, stack_top,
    input logic [31:0] constant_begin, constant_end,  // descriptors in this range are cached
    output logic booted,  // the caches are empty, and the entry's lines are requested
    input logic start,  // high from cycle 0 on

    output logic issued,
    output logic [31:0] pc, region,
    output logic halted,
    output logic [31:0] status,
    output logic [2:0] fault,
    output logic [31:0] fault_pc,
    output logic print_valid,
    output logic [31:0] print_file, print_address, print_bytes,

    // The program's own data, and descriptors in it. Both are answered in the same cycle.
    output logic data_valid, data_write,
    output logic [31:0] data_address,
    output logic [2:0] data_bytes,
    output logic [31:0] data_out,
    input logic [31:0] data_in,
    output logic near_valid,
    output logic [25:0] near_line,
    input logic [511:0] near_data,

    // The caches' 64-byte lines. A request is always accepted, and answered in order.
    output logic code_request, descriptor_request,
    output logic [25:0] code_request_line, descriptor_request_line,
    input logic code_fill, descriptor_fill,
    input logic [25:0] code_fill_line, descriptor_fill_line,
    input logic [511:0] code_fill_data, descriptor_fill_data,

    // DMA loads: bursts of lines go out, and up to load_room lines come back in a cycle, in order.
    output logic load_valid,
    output logic [57:0] load_line,
    output logic [31:0] load_lines,
    input logic load_ready,
    output logic [7:0] load_room,
    input logic [7:0] load_count,
    input logic [hw::ROW_BITS-1:0] load_data,

    // DMA stores: segments go out, and store_done counts the transfers that have ended.
    output logic store_valid,
    output logic [63:0] store_address,
    output logic [15:0] store_bytes,
    output logic [hw::ROW_BITS-1:0] store_data,
    output logic store_ends_burst, store_ends_transfer,
    input logic store_ready,
    input logic [7:0] store_done
);
    // ---- The control core

    types::instruction_t instruction;
    types::access_t own, scalar;
    types::job_t job;
    logic [hw::ROW_BITS-1:0] lines;
    logic [31:0] target, a, b, c, zero_point, corner_link;
    logic [5:0] lane_read_rd;
    logic [2:0] rounding;
    logic code_booted, valid, jumps, job_valid, jobs_full, jobs_done, flow_completes, load_completes;
    logic lane_issues, lanes_free, lane_registers_ready, lane_read_done, trapped;
    logic operation_issues, operation_ready, steps_done;

    front_end front_end (
        .clk, .reset, .entry, .start, .booted(code_booted), .valid, .pc, .instruction,
        .issues(issued), .jumps, .target, .request(code_request), .request_line(code_request_line),
        .fill(code_fill), .fill_line(code_fill_line), .fill_data(code_fill_data));

    control_core control_core (
        .clk, .reset, .stack_top, .constant_begin, .constant_end, .start, .valid, .pc, .instruction,
        .issues(issued), .jumps, .target, .own, .ocm(scalar), .own_data(data_in), .ocm_lines(lines),
        .job_valid, .job, .jobs_full, .jobs_done, .flow_completes, .load_completes,
        .stores_complete(store_done), .a, .b, .c, .zero_point, .rounding, .lane_issues,
        .operation_issues, .lanes_free, .lane_registers_ready, .steps_done, .operation_ready,
        .trapped, .lane_read_done, .lane_read_rd, .lane_read_value(corner_link), .region, .status,
        .fault_pc, .halted, .prints(print_valid), .fault);

    assign {data_valid, data_write, data_bytes, data_address, data_out} = own;
    assign {print_file, print_address, print_bytes} = {a, b, c};

    // ---- Descriptors

    types::flow_t flow;
    types::transfer_t transfer;
    types::operation_t new_operation;
    types::pattern_t main, zeros, scales;
    logic descriptors_booted, new_flow, new_load, new_store, operation_valid, operation_taken;

    descriptor_unit descriptor_unit (
        .clk, .reset, .booted(descriptors_booted), .job_valid, .new_job(job), .jobs_full, .jobs_done,
        .flow_valid(new_flow), .load_valid(new_load), .store_valid(new_store), .operation_valid,
        .operation_taken, .flow, .transfer, .operation(new_operation), .main, .zeros, .scales,
        .near_valid, .near_line, .near_data, .request(descriptor_request),
        .request_line(descriptor_request_line), .fill(descriptor_fill),
        .fill_line(descriptor_fill_line), .fill_data(descriptor_fill_data));

    assign booted = code_booted && descriptors_booted;

    // ---- The OCM's clients, in order of priority

    logic row_write, row_read, stream_runs;
    logic [27:0] write_address, read_address;
    logic [hw::ROW_BYTES-1:0] row_mask;
    logic [hw::ROW_BITS-1:0] row_data;

    dma_load dma_load (
        .clk, .reset, .push(new_load), .new_transfer(transfer), .completes(load_completes),
        .burst_valid(load_valid), .burst_line(load_line), .burst_lines(load_lines),
        .burst_ready(load_ready), .room(load_room), .count(load_count), .arriving(load_data),
        .ocm_free(!scalar.valid), .writes(row_write), .row_address(write_address), .row_mask,
        .row_data);

    dma_store dma_store (
        .clk, .reset, .push(new_store), .new_transfer(transfer),
        .ocm_free(!scalar.valid && !row_write), .reads(row_read), .row_address(read_address),
        .ocm_lines(lines), .store_valid, .store_address, .store_bytes, .store_data,
        .store_ends_burst, .store_ends_transfer, .store_ready);

    types::operation_t next_operation;
    types::layout_t next_layout;
    types::entry_t new_entry;
    types::beat_t stream_beat, flow_beat, arriving, landed;
    types::move_t move, returned;
    logic entry_pushed, entry_freed;
    logic [hw::BANKS-1:0] stream_banks, flow_banks;
    logic [32*hw::BANKS-1:0] stream_lines, flow_lines;
    logic [32*hw::PES-1:0] stream_tickets, flow_tickets, tickets, indices;
    logic [hw::PIECE_BITS*hw::PES-1:0] drained;

    assign stream_runs = !scalar.valid && !row_write && !row_read;

    stream_engine stream_engine (
        .clk, .reset, .run(stream_runs), .offered(operation_valid), .takes(operation_taken),
        .new_operation, .new_main(main), .new_zeros(zeros), .new_scales(scales),
        .operation(next_operation), .layout(next_layout), .entry_pushed, .entry(new_entry),
        .entry_freed, .beat(stream_beat), .banks(stream_banks), .lines(stream_lines),
        .tickets(stream_tickets));

    flow_engine flow_engine (
        .clk, .reset, .run(stream_runs && !stream_beat.valid), .push(new_flow), .new_flow(flow),
        .new_pattern(main), .completes(flow_completes), .beat(flow_beat), .banks(flow_banks),
        .lines(flow_lines), .tickets(flow_tickets), .landed, .move, .returned, .indices);

    // An engine that does not have the OCM gives zeros.
    ocm ocm (
        .clk, .reset, .scalar, .row_write, .row_read,
        .row_address(row_write ? write_address : read_address), .row_mask, .row_data,
        .beat(stream_beat.valid ? stream_beat : flow_beat), .beat_banks(stream_banks | flow_banks),
        .beat_lines(stream_lines | flow_lines), .beat_tickets(stream_tickets | flow_tickets),
        .drained, .lines, .arriving, .tickets, .landed);

    // ---- The array

    types::lane_t command;
    types::retire_t retire;
    types::step_t step, computing;
    types::widening_t widening;
    types::coverage_t coverage;
    types::finish_t finish;
    types::operation_t operation;

    lane_sequencer lane_sequencer (
        .clk, .reset, .instruction, .a, .b, .c, .zero_point, .rounding, .free(lanes_free),
        .registers_ready(lane_registers_ready), .issues(lane_issues), .command, .retire,
        .read_done(lane_read_done), .read_rd(lane_read_rd));

    step_sequencer step_sequencer (
        .clk, .reset, .announced(operation_taken), .next_operation, .next_layout,
        .ready(operation_ready), .done(steps_done), .issues(operation_issues), .entry_pushed,
        .new_entry, .landed, .entry_freed, .step, .widening, .coverage, .computing, .finish,
        .issued(operation));

    pe_array pe_array (
        .clk, .command, .retire, .corner_link, .trapped, .step, .computing, .widening, .coverage,
        .finish, .operation, .lines, .arriving, .landed, .tickets, .move, .returned, .drained,
        .indices);
endmodule
