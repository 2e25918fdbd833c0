// Turns lane instructions into commands for all PEs, and keeps the scoreboard of their registers.
module lane_sequencer (
    input logic clk, reset,
    input types::instruction_t instruction,
    input logic [31:0] a, b, c, zero_point,
    input logic [2:0] rounding,
    output logic free, registers_ready,
    input logic issues,

    output types::lane_t command,
    output types::retire_t retire,

    output logic read_done,  // PE 0's link has the value for a lane.read
    output logic [5:0] read_rd
);
    localparam logic [2:0] FREE = 0, SLOW = 1, GATHER = 2, COMBINE = 3, SPREAD = 4, READ = 5;

    logic [7:0] op;
    logic is_shift, is_reduction, is_read;
    logic [3:0] action;

    assign op = instruction.op;
    assign is_shift = op >= isa::SHIFT_N && op <= isa::SHIFT_W;
    assign is_reduction = instruction.unit == isa::CLASS_LINK && !is_shift;
    assign is_read = op == isa::LANE_READ;

    always_comb
        case (instruction.unit)
            isa::CLASS_ALU: action = types::LANE_INTEGER;
            isa::CLASS_MULTIPLY: action = types::LANE_MULTIPLY;
            isa::CLASS_FLOAT: action = types::LANE_FLOAT;
            isa::CLASS_DIVIDE, isa::CLASS_SPECIAL: action = types::LANE_SLOW;
            isa::CLASS_MEMORY: action = instruction.stores ? types::LANE_STORE : types::LANE_LOAD;
            default: action = types::LANE_TO_LINK;
        endcase

    // ---- Results on their way. Each is written in the cycle in which it comes out here.

    logic multiplied, floated, combined, loaded, shifted, shifts, slow_ends;
    logic multiply_busy, float_busy, load_busy;
    logic [5:0] multiply_rd, float_rd, load_rd, shift_rd;
    logic [7:0] load_op;
    logic [1:0] shift_side;

    delay_line #(.WIDTH(6), .CYCLES(hw::MULTIPLY_LATENCY - 1)) multiplies (
        .clk, .reset, .in_valid(command.action == types::LANE_MULTIPLY), .in(command.rd),
        .out_valid(multiplied), .out(multiply_rd), .busy(multiply_busy));
    delay_line #(.WIDTH(7), .CYCLES(hw::FLOAT_LATENCY - 1)) floats (
        .clk, .reset, .in_valid(command.action == types::LANE_FLOAT),
        .in({command.combines, command.rd}), .out_valid(floated), .out({combined, float_rd}),
        .busy(float_busy));
    delay_line #(.WIDTH(6), .CYCLES(hw::LOAD_LATENCY - 1)) loads (
        .clk, .reset, .in_valid(command.action == types::LANE_LOAD), .in(command.rd),
        .out_valid(loaded), .out(load_rd), .busy(load_busy));

    always_ff @(posedge clk) begin
        {shifted, shift_rd, shift_side} <= {shifts && !reset, command.rd, command.side};
        load_op <= command.action == types::LANE_LOAD ? command.op : isa::ILLEGAL;
    end

    assign retire = {multiply_busy || command.action == types::LANE_MULTIPLY,
                     float_busy || command.action == types::LANE_FLOAT, load_busy, multiplied,
                     floated && !combined, floated && combined, loaded, shifted, slow_ends,
                     multiply_rd, float_rd, load_rd, shift_rd, load_op, shift_side};

    // ---- The scoreboard

    logic [63:0] pending, busy;
    logic [5:0] read_register;
    logic is_late;

    assign busy = pending & ~(64'(multiplied) << multiply_rd | 64'(floated && !combined) << float_rd |
                              64'(loaded) << load_rd | 64'(shifted) << shift_rd);
    assign read_register = 6'(instruction.immediate[4:0]);
    assign registers_ready = is_read ? !busy[read_register] : !instruction.lane ||
        (!busy[instruction.rd] && !busy[6'(instruction.predicate)] && (~instruction.scalar &
         {busy[instruction.rs3], busy[instruction.rs2], busy[instruction.rs1]}) == 0);
    assign is_late = is_shift || action == types::LANE_MULTIPLY || action == types::LANE_FLOAT ||
                     action == types::LANE_LOAD;

    always_ff @(posedge clk)
        pending <= reset ? 0 : busy | 64'(issues && is_late && instruction.rd != 0) << instruction.rd;

    // ---- Commands. Divisions, reductions and lane.read take several.

    logic [2:0] phase;
    logic [3:0] level, levels;
    logic [7:0] timer, slow_cycles;
    logic [hw::SIDE_BITS-1:0] across, down;  // hops that are left
    logic combines_floats, reading;

    assign free = phase == FREE;
    assign slow_cycles = 8'(instruction.unit == isa::CLASS_SPECIAL ? hw::PE_SPECIAL_CYCLES
                                                                   : hw::PE_DIVIDE_CYCLES);

    function automatic logic [7:0] combining(input logic [7:0] reduction);
        case (reduction)
            isa::REDUCE_ADD: combining = isa::ADD;
            isa::REDUCE_MIN: combining = isa::MIN;
            isa::REDUCE_MAX: combining = isa::MAX;
            isa::REDUCE_FADD: combining = isa::FADD_S;
            isa::REDUCE_FMIN: combining = isa::FMIN_S;
            isa::REDUCE_FMAX: combining = isa::FMAX_S;
            isa::REDUCE_FMINM: combining = isa::FMINM_S;
            default: combining = isa::FMAXM_S;
        endcase
    endfunction

    // At level n, partial results come from 2^n PEs further on. After the last, the total goes back.
    task automatic enter_level(input logic [3:0] n, input logic [3:0] count);
        level <= n;
        phase <= n == count ? SPREAD : GATHER;
        {down, across} <= (hw::PE_BITS)'((13'd1 << n) - 13'(n == count));
    endtask

    task automatic hop(input logic [3:0] how, input logic [1:0] sideways, input logic [1:0] upright);
        command.action <= how;
        command.side <= across != 0 ? sideways : upright;
        if (across != 0) across <= across - 1;
        else down <= down - 1;
    endtask

    task automatic issue;
        command <= {action, is_reduction ? combining(op) : op, 1'b0, 2'(op - isa::SHIFT_N), 12'd0,
                    instruction.has_immediate && !is_reduction, instruction.negate,
                    is_read ? 3'd0 : instruction.scalar, rounding, instruction.predicate,
                    instruction.rd, is_read ? read_register : instruction.rs1, instruction.rs2,
                    instruction.rs3, a, b, c, instruction.immediate, zero_point};
        shifts <= is_shift;
        if (action == types::LANE_SLOW) begin
            timer <= slow_cycles - 1;
            if (slow_cycles == 1) slow_ends <= 1;
            else phase <= SLOW;
        end
        if (is_reduction) begin
            levels <= instruction.immediate[3:0];
            combines_floats <= op >= isa::REDUCE_FADD;
            enter_level(0, instruction.immediate[3:0]);
        end
        if (is_read) begin
            {down, across} <= a[hw::PE_BITS-1:0];
            if (a[hw::PE_BITS-1:0] == 0) reading <= 1;
            else phase <= READ;
        end
    endtask

    logic last_hop;

    assign last_hop = 8'(across) + 8'(down) == 1;

    always_ff @(posedge clk) begin
        command.action <= types::LANE_IDLE;
        {shifts, slow_ends, reading} <= 0;
        {read_done, read_rd} <= {reading, command.rd};
        case (phase)
            SLOW: begin
                timer <= timer - 1;
                if (timer == 1) {phase, slow_ends} <= {FREE, 1'b1};
            end
            GATHER: begin
                hop(types::LANE_HOP, types::EAST, types::SOUTH);
                timer <= 0;
                if (last_hop) phase <= COMBINE;
            end
            COMBINE: begin
                if (timer == 0)
                    command.action <= combines_floats ? types::LANE_FLOAT : types::LANE_INTEGER;
                command.combines <= 1;
                command.block <= ~(12'hffe << level);
                timer <= timer + 1;
                if (!combines_floats || timer == 8'(hw::FLOAT_LATENCY - 1))
                    enter_level(level + 1, levels);
            end
            SPREAD:
            if (across != 0 || down != 0) hop(types::LANE_SPREAD, types::WEST, types::NORTH);
            else {command.action, phase} <= {types::LANE_FROM_LINK, FREE};
            READ: begin
                hop(types::LANE_HOP, types::EAST, types::SOUTH);
                if (last_hop) {phase, reading} <= {FREE, 1'b1};
            end
            default: if (issues) issue;
        endcase
        if (reset) {phase, command.action, read_done, reading} <= 0;
    end
endmodule
