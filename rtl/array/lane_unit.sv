// The units that execute lane instructions on a PE's registers.
module lane_unit (
    input logic clk,
    input logic [11:0] number,
    input types::lane_t command,
    input types::retire_t retire,

    output logic [31:0] link,
    input logic [127:0] neighbours,  // their links, by side

    output logic reads,
    output logic [2:0] write_bytes,
    output logic [15:0] address,
    output logic [31:0] written,  // to the LRM or an accumulator
    input logic [31:0] read_word,

    output logic writes_sum,
    input logic [31:0] sum,

    output logic traps
);
    logic [31:0] partial;  // of a reduction
    logic was_selected;  // by the last instruction's predicate

    // ---- The operands, and what the units make of them

    logic [31:0] first, second, third, predicate;  // from the registers
    logic [31:0] a, b, c, integer_result, product, float_result;
    logic selected;

    function automatic logic [31:0] code_of(input logic [31:0] x);
        code_of = command.op == isa::FSQ_B ? fp::quantize(x, command.zero_point, -128, 127)
                                           : fp::quantize(x, command.zero_point, 0, 255);
    endfunction

    always_comb begin
        {a, b, c} = 0;
        {integer_result, product, float_result, written} = 0;
        {selected, reads, write_bytes, address, writes_sum, traps} = 0;
        if (command.action != types::LANE_IDLE) begin
            if (command.combines) begin
                selected = (number & command.block) == 0;
                {a, b} = {partial, link};
            end else begin
                selected = command.predicate == 0 || (predicate != 0) != command.negate;
                a = command.scalar[0] ? command.first : first;
                b = command.scalar[1] ? command.second : second;
                c = command.scalar[2] ? command.third : third;
            end
            address = a[15:0] + command.immediate[15:0];
            written = a;
            if (selected)
                case (command.action)
                    types::LANE_INTEGER: begin
                        integer_result = alu::compute(command.op, a,
                                                      command.has_immediate ? command.immediate : b);
                        if (command.op == isa::LANE_ID) integer_result = 32'(number);
                        writes_sum = command.op == isa::ACC_WRITE;
                        traps = command.op == isa::TRAP_GEU && b >= c;
                    end
                    types::LANE_MULTIPLY: product = alu::multiply(command.op, a, b);
                    types::LANE_FLOAT:
                    float_result = 32'(fpu::compute(command.op, a, b, c, command.rounding));
                    types::LANE_SLOW:
                    traps = command.op >= isa::DIV_TRAP && command.op <= isa::REMU_TRAP && b == 0;
                    types::LANE_LOAD: reads = 1;
                    types::LANE_STORE: begin
                        write_bytes = alu::access_bytes(command.op);
                        written = b;
                        if (command.op == isa::FSQ_B || command.op == isa::FSQ_BU)
                            written = code_of(b);
                    end
                    default: ;
                endcase
        end
    end

    // ---- The pipelines. Each result carries whether this PE was selected.

    logic [32:0] multiplied, floated, loaded, load_result;
    logic [36:0] slow_outcome;
    logic [31:0] slow_result;
    logic starts_slow;

    assign starts_slow = command.action == types::LANE_SLOW;

    always_comb begin
        load_result = 0;
        if (retire.load_op != isa::ILLEGAL)
            load_result = {was_selected, alu::loaded(retire.load_op, read_word)};
    end

    stages #(.WIDTH(33), .CYCLES(hw::MULTIPLY_LATENCY - 1)) multiply_stages (
        .clk, .busy(retire.multiply_busy), .in({selected, product}), .out(multiplied));
    stages #(.WIDTH(33), .CYCLES(hw::FLOAT_LATENCY - 1)) float_stages (
        .clk, .busy(retire.float_busy), .in({selected, float_result}), .out(floated));
    stages #(.WIDTH(33), .CYCLES(hw::LOAD_LATENCY - 2)) load_stages (
        .clk, .busy(retire.load_busy), .in(load_result), .out(loaded));

    slow_unit slow_unit (
        .enable(starts_slow && selected), .op(command.op), .a, .b, .rounding(command.rounding),
        .outcome(slow_outcome));

    // ---- The link

    logic [11:0] spreading;  // the bits of a PE's number that vary along the total's way

    assign spreading = command.block & (12'(hw::ARRAY_SIZE - 1) ^ {12{command.side != types::WEST}});

    always_ff @(posedge clk) begin
        case (command.action)
            types::LANE_INTEGER: if (command.combines) {partial, link} <= {2{integer_result}};
            types::LANE_SLOW: {was_selected, slow_result} <= {selected, slow_outcome[31:0]};
            types::LANE_LOAD: was_selected <= selected;
            types::LANE_TO_LINK: {was_selected, partial, link} <= {selected, a, a};
            types::LANE_HOP: link <= neighbours[32*command.side+:32];
            types::LANE_SPREAD: if ((number & spreading) != 0) link <= neighbours[32*command.side+:32];
            default: ;
        endcase
        if (retire.combined) {partial, link} <= {2{floated[31:0]}};
    end

    // ---- Writing back. Divisions and reductions hold the array, so they share the ALU's port.

    logic [32:0] computed;

    always_comb
        case (command.action)
            types::LANE_INTEGER:
            computed = {selected && !command.combines,
                        command.op == isa::ACC_READ ? sum : integer_result};
            types::LANE_FROM_LINK: computed = {was_selected, link};
            types::LANE_SLOW: computed = {retire.slow && selected, slow_outcome[31:0]};
            default: computed = {retire.slow && was_selected, slow_result};
        endcase

    lane_registers registers (
        .clk, .command, .first, .second, .third, .predicate, .retire, .computed, .multiplied,
        .floated, .loaded, .shifted({was_selected, neighbours[32*retire.shift_side+:32]}));
endmodule
