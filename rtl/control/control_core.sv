// The issue stage: decides when the instruction goes, and hands it to its unit.
module control_core (
    input logic clk, reset,
    input logic [31:0] stack_top, constant_begin, constant_end,
    input logic start,

    input logic valid,
    input logic [31:0] pc,
    input types::instruction_t instruction,
    output logic issues, jumps,
    output logic [31:0] target,

    output types::access_t own, ocm,
    input logic [31:0] own_data,
    input logic [hw::ROW_BITS-1:0] ocm_lines,

    // The descriptor unit, and the transfers that it has passed on
    output logic job_valid,
    output types::job_t job,
    input logic jobs_full, jobs_done,
    input logic flow_completes, load_completes,
    input logic [7:0] stores_complete,

    // The array
    output logic [31:0] a, b, c, zero_point,
    output logic [2:0] rounding,
    output logic lane_issues, operation_issues,
    input logic lanes_free, lane_registers_ready, steps_done, operation_ready, trapped,
    input logic lane_read_done,
    input logic [5:0] lane_read_rd,
    input logic [31:0] lane_read_value,

    output logic [31:0] region, status, fault_pc,
    output logic halted, prints,
    output logic [2:0] fault
);
    localparam int CALL_WRITE = 64, CALL_EXIT = 93, CALL_EXIT_GROUP = 94, BAD_FILE = -9;

    logic [7:0] op;
    logic [31:0] d;
    logic operands_ready, printable, known_call;

    assign op = instruction.op;
    assign printable = a == 1 || a == 2;
    assign known_call = d == CALL_WRITE || d == CALL_EXIT || d == CALL_EXIT_GROUP;

    scalar_unit scalar_unit (
        .clk, .reset, .stack_top, .counts(start), .valid, .pc, .instruction, .ready(operands_ready),
        .a, .b, .c, .d, .rounding, .issues, .call_result(printable ? c : BAD_FILE), .own, .ocm,
        .own_data, .ocm_lines, .lane_read_done, .lane_read_rd, .lane_read_value);

    // ---- What the instruction waits for

    logic [7:0] flows, loads, stores;  // that are incomplete
    logic exited, queued, guards_descriptor;
    logic is_flow, is_transfer, is_operation, array_free, unit_ready, could_issue;
    logic [2:0] refusal;

    assign is_flow = op >= isa::FILL && op <= isa::DRAIN_INDEXED;
    assign is_transfer = op == isa::DMA_LOAD || op == isa::DMA_STORE;
    assign is_operation = op == isa::MAC || op == isa::REQUANT;
    assign array_free = lanes_free && steps_done;

    always_comb
        case (op)
            isa::FILL, isa::DRAIN, isa::FILL_INDEXED, isa::DRAIN_INDEXED:
            unit_ready = !jobs_full && flows < 8'(hw::FLOW_QUEUE);
            isa::DMA_LOAD: unit_ready = !jobs_full && loads < 8'(hw::DMA_QUEUE);
            isa::DMA_STORE: unit_ready = !jobs_full && stores < 8'(hw::DMA_QUEUE);
            isa::MAC, isa::REQUANT: unit_ready = lanes_free && operation_ready;
            isa::WAIT_FLOW: unit_ready = flows <= instruction.immediate[7:0];
            isa::WAIT_LOAD: unit_ready = loads <= instruction.immediate[7:0];
            isa::WAIT_STORE: unit_ready = stores <= instruction.immediate[7:0];
            isa::WAIT_ARRAY, isa::REGION, isa::LANE_READ: unit_ready = array_free;
            isa::BARRIER: unit_ready = array_free && flows == 0 && stores == 0;
            default: unit_ready = !instruction.lane || array_free;
        endcase

    always_comb
        case (op)
            isa::ILLEGAL: refusal = types::FAULT_ILLEGAL;
            isa::EBREAK: refusal = types::FAULT_BREAK;
            isa::LAUNCH: refusal = types::FAULT_LAUNCH;
            isa::ECALL: refusal = known_call ? 0 : types::FAULT_CALL;
            default: refusal = 0;
        endcase

    assign could_issue = valid && operands_ready && !exited && fault == 0 &&
                         (!guards_descriptor || jobs_done);
    assign issues = could_issue && unit_ready && lane_registers_ready && refusal == 0;
    assign lane_issues = issues && (instruction.lane || op == isa::LANE_READ);
    assign operation_issues = issues && is_operation;
    assign prints = issues && op == isa::ECALL && d == CALL_WRITE && printable;
    assign halted = exited && array_free && flows == 0 && loads == 0 && stores == 0;

    // ---- Jumps

    logic taken;

    always_comb
        case (op)
            isa::JAL, isa::JALR: taken = 1;
            isa::BEQ, isa::BNE: taken = (a == b) == (op == isa::BEQ);
            isa::BLT, isa::BGE: taken = ($signed(a) < $signed(b)) == (op == isa::BLT);
            isa::BLTU, isa::BGEU: taken = (a < b) == (op == isa::BLTU);
            default: taken = 0;
        endcase

    assign jumps = issues && taken;
    assign target = ((op == isa::JALR ? a : pc) + instruction.immediate) & ~32'd1;

    // ---- Descriptors, and the array's state

    logic [31:0] lane_start, group_start, scales, lane_pc;
    logic cached;

    assign cached = a >= constant_begin && a < constant_end;
    assign job = {op, cached, a, b, c, d, lane_start, group_start, scales};
    assign job_valid = is_operation ? could_issue && !queued && !jobs_full
                                    : issues && (is_flow || is_transfer);

    always_ff @(posedge clk) begin
        queued <= !issues && (queued || job_valid);
        guards_descriptor <= job_valid ? !cached : guards_descriptor && !jobs_done;
        flows <= flows + 8'(issues && is_flow) - 8'(flow_completes);
        loads <= loads + 8'(issues && op == isa::DMA_LOAD) - 8'(load_completes);
        stores <= stores + 8'(issues && op == isa::DMA_STORE) - stores_complete;
        if (issues)
            case (op)
                isa::TILE: {lane_start, group_start} <= {a, b};
                isa::QZERO: zero_point <= a;
                isa::SCALES: scales <= a;
                isa::REGION: region <= a;
                isa::ECALL: {exited, status} <= {d != CALL_WRITE, 32'(a[7:0])};
                default: ;
            endcase
        if (lane_issues) lane_pc <= pc;
        if (could_issue && refusal != 0) {fault, fault_pc} <= {refusal, pc};
        if (trapped && fault == 0) {fault, fault_pc} <= {types::FAULT_TRAP, lane_pc};
        if (reset) begin
            {queued, guards_descriptor, exited, fault, flows, loads, stores} <= 0;
            {lane_start, group_start, scales, zero_point, region} <= 0;
        end
    end
endmodule
