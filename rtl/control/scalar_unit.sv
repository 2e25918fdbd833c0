// The control core's registers, their scoreboard, and the units that write them.
module scalar_unit (
    input logic clk, reset,
    input logic [31:0] stack_top,
    input logic counts,

    input logic valid,
    input logic [31:0] pc,
    input types::instruction_t instruction,
    output logic ready,  // as far as this unit goes, it can issue
    output logic [31:0] a, b, c, d,
    output logic [2:0] rounding,
    input logic issues,
    input logic [31:0] call_result,

    output types::access_t own, ocm,
    input logic [31:0] own_data,
    input logic [hw::ROW_BITS-1:0] ocm_lines,

    input logic lane_read_done,
    input logic [5:0] lane_read_rd,
    input logic [31:0] lane_read_value
);
    localparam logic [5:0] STACK_POINTER = 2;

    logic [31:0] registers[64];
    logic [63:0] busy;
    logic [7:0] op;
    logic [5:0] rd;
    logic available, executes;

    assign op = instruction.op;
    assign rd = instruction.lane ? 0 : instruction.rd;
    assign a = instruction.rs1 == 0 ? 0 : registers[instruction.rs1];
    assign b = instruction.rs2 == 0 ? 0 : registers[instruction.rs2];
    assign c = instruction.rs3 == 0 ? 0 : registers[instruction.rs3];
    assign d = instruction.rs4 == 0 ? 0 : registers[instruction.rs4];
    assign available = !busy[rd] && !busy[instruction.rs4] && (instruction.scalar &
        {busy[instruction.rs3], busy[instruction.rs2], busy[instruction.rs1]}) == 0;
    assign executes = issues && !instruction.lane;

    // ---- Pipelined arithmetic

    logic multiplies, divides, floats;
    logic multiplied, divided, floated;
    logic [5:0] multiply_rd, divide_rd, float_rd;
    logic [31:0] product, quotient, float_result, status;
    logic [36:0] slow_outcome, float_outcome;
    logic [2:0] dynamic_rounding;

    assign multiplies = executes && instruction.unit == isa::CLASS_MULTIPLY;
    assign divides = executes && instruction.unit == isa::CLASS_DIVIDE;
    assign floats = executes && instruction.unit == isa::CLASS_FLOAT;
    assign rounding = instruction.rounding == fp::DYNAMIC ? dynamic_rounding : instruction.rounding;

    always_comb begin
        float_outcome = 0;
        if (floats) float_outcome = fpu::compute(op, a, b, c, rounding);
    end

    slow_unit slow_unit (.enable(divides), .op, .a, .b, .rounding, .outcome(slow_outcome));

    delay_line #(.WIDTH(38), .CYCLES(hw::MULTIPLY_LATENCY - 1)) multiply_stages (
        .clk, .reset, .in_valid(multiplies), .in({rd, alu::multiply(op, a, b)}),
        .out_valid(multiplied), .out({multiply_rd, product}), .busy());
    delay_line #(.WIDTH(38), .CYCLES(hw::DIVIDE_LATENCY - 1)) divide_stages (
        .clk, .reset, .in_valid(divides), .in({rd, slow_outcome[31:0]}),
        .out_valid(divided), .out({divide_rd, quotient}), .busy());
    delay_line #(.WIDTH(38), .CYCLES(hw::FLOAT_LATENCY - 1)) float_stages (
        .clk, .reset, .in_valid(floats), .in({rd, float_outcome[31:0]}),
        .out_valid(floated), .out({float_rd, float_result}), .busy());

    status_registers status_registers (
        .clk, .reset, .counts, .issues, .instruction, .source(a),
        .raised(slow_outcome[36:32] | float_outcome[36:32]), .value(status),
        .rounding(dynamic_rounding));

    // ---- Memory. Once no result is on its way, an atomic loads into `old`. It stores as it issues.

    logic accesses, atomic, peeks, peeking, peeked, reserved, conditional_fails, loads;
    logic own_done, ocm_done;
    logic [5:0] own_rd, ocm_rd;
    logic [31:0] address, own_result, ocm_result, old, reservation, computed;

    assign accesses = !instruction.lane && instruction.unit == isa::CLASS_MEMORY;
    assign atomic = op >= isa::AMOSWAP_W && op <= isa::AMOMAXU_W;
    assign peeks = valid && atomic && busy == 0 && !peeking && !peeked;
    assign ready = available && (!atomic || peeked);
    assign address = a + instruction.immediate;
    assign conditional_fails = op == isa::SC_W && !(reserved && reservation == address);
    assign loads = accesses && !instruction.stores && !atomic && op != isa::SC_W;
    assign computed = alu::compute(op, atomic ? old : a,
                                   instruction.has_immediate && !atomic ? instruction.immediate : b);

    scalar_memory memory (
        .clk, .reset, .begins(peeks || (issues && accesses && !conditional_fails)),
        .stores(!peeks && !loads), .op, .rd, .address, .value(atomic ? computed : b), .own, .ocm,
        .own_data, .ocm_lines, .own_done, .ocm_done, .own_rd, .ocm_rd, .own_result, .ocm_result);

    always_ff @(posedge clk) begin
        if (peeks) peeking <= 1;
        if (peeking && (own_done || ocm_done)) {peeking, peeked} <= 2'b01;
        if (peeking) old <= own_done ? own_result : ocm_result;
        if (issues) peeked <= 0;
        if (issues && op == isa::LR_W) reservation <= address;
        if (issues && (op == isa::LR_W || op == isa::SC_W)) reserved <= op == isa::LR_W;
        if (reset) {peeking, peeked, reserved} <= 0;
    end

    // ---- Results

    logic late;
    logic [31:0] result;

    assign late = multiplies || divides || floats || loads || op == isa::LANE_READ;

    always_comb
        case (instruction.unit)
            isa::CLASS_BRANCH: result = pc + 4;
            isa::CLASS_SYSTEM: result = op == isa::ECALL ? call_result : status;
            isa::CLASS_MEMORY: result = atomic ? old : 32'(conditional_fails);
            default: result = op == isa::AUIPC ? pc + instruction.immediate : computed;
        endcase

    task automatic write(input logic [5:0] register, input logic [31:0] value);
        registers[register] <= value;
        busy[register] <= 0;
    endtask

    always_ff @(posedge clk) begin
        if (executes && late) busy[rd] <= rd != 0;
        if (reset || (executes && !late)) write(reset ? STACK_POINTER : rd, reset ? stack_top : result);
        if (multiplied) write(multiply_rd, product);
        if (divided) write(divide_rd, quotient);
        if (floated) write(float_rd, float_result);
        if (own_done && !peeking) write(own_rd, own_result);
        if (ocm_done && !peeking) write(ocm_rd, ocm_result);
        if (lane_read_done) write(lane_read_rd, lane_read_value);
        if (reset) busy <= 0;
    end
endmodule
