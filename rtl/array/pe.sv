// A processing element. It has no control of its own: every input but its number, its ticket, its
// operand and its neighbours' links is the same for all PEs.
module pe (
    input logic clk,
    input logic [11:0] number,

    input types::lane_t command,
    input types::retire_t retire,
    output logic [31:0] link,
    input logic [127:0] neighbours,
    output logic traps,

    input types::step_t step, computing,
    input types::widening_t widening,
    input types::coverage_t coverage,
    input types::finish_t finish,
    input types::operation_t operation,
    output logic [hw::OPERAND_BITS-1:0] offered,
    input logic [hw::OPERAND_BITS-1:0] operand,

    input logic [hw::ROW_BITS-1:0] lines,
    input types::beat_t arriving, landed,
    input types::ticket_t ticket,
    input types::move_t move, returned,
    output logic [hw::PIECE_BITS-1:0] drained,
    output logic [31:0] index
);
    // ---- Data from and to the OCM

    logic [hw::PIECE_BITS-1:0] piece;
    logic piece_active;
    logic [2:0] flow_write_bytes;
    logic [31:0] flow_write_data, flow_read_data;

    ocm_port ocm_port (.clk, .lines, .arriving, .ticket, .landed, .active(piece_active), .piece);

    flow_port flow_port (
        .clk, .landed, .active(piece_active), .piece, .move, .returned,
        .write_bytes(flow_write_bytes), .write_data(flow_write_data), .read_data(flow_read_data),
        .drained, .index);

    // ---- Steps

    logic [8*hw::MACS_PER_PE-1:0] local_bits;
    logic [31:0] sum, part, dot, single, halves, requantized;
    logic steps, serves, computes;

    always_comb begin : taking_part
        logic [12:0] lane;
        {lane, steps, serves} = 0;
        if (step.valid && 13'(place::group_of(number, coverage.lane_bits, coverage.by_column)) <
                          coverage.groups) begin
            lane = 13'(place::lane_of(number, coverage.lane_bits, coverage.by_column));
            steps = lane < coverage.lanes;
            serves = widening.valid && lane == 13'(widening.lane);
        end
    end

    always_ff @(posedge clk) computes <= steps;

    stream_buffer stream_buffer (.clk, .landed, .piece, .serves, .widening, .step, .operand(offered));

    integer_mac integer_mac (
        .clk, .busy(finish.integers_busy), .enable(computes), .step(computing), .local_bits, .operand,
        .dot);

    float_mac float_mac (
        .clk, .first_busy(finish.single_busy), .chain_busy(finish.halves_busy), .enable(computes),
        .step(computing), .local_bits, .operand, .sum, .part, .single, .halves);

    requantizer requantizer (
        .clk, .busy(finish.requant_busy), .enable(computes && computing.kind == types::STEP_REQUANT),
        .finishes(finish.requant), .operation, .sum, .bias(operand[63:32]), .scale(operand[31:0]),
        .result(requantized));

    // ---- Lane instructions

    logic lane_reads, writes_sum;
    logic [2:0] lane_write_bytes;
    logic [15:0] lane_address;
    logic [31:0] lane_written;

    lane_unit lane_unit (
        .clk, .number, .command, .retire, .link, .neighbours, .reads(lane_reads),
        .write_bytes(lane_write_bytes), .address(lane_address), .written(lane_written),
        .read_word(local_bits[31:0]), .writes_sum, .sum, .traps);

    // ---- What they share

    accumulators accumulators (
        .clk, .name(computing.valid ? computing.sum : command.immediate[5:0]), .sum, .part, .finish,
        .dot, .single, .halves, .lane_writes(writes_sum), .lane_value(lane_written));

    lrm lrm (
        .clk, .read(lane_reads || (steps && step.kind < types::STEP_SCALE)),
        .write_bytes(finish.requant ? 3'd1 << dtype::bit_shift(operation.lrm_type) - 3'd3
                                    : lane_write_bytes),
        .address(finish.requant ? finish.requant_address
               : step.valid ? step.lrm_address : lane_address),
        .write_data(finish.requant ? requantized : lane_written), .read_data(local_bits),
        .flow_read(move.read), .flow_write_bytes, .flow_address(move.address), .flow_write_data,
        .flow_read_data);
endmodule
