// Decodes a word, or a lane prefix and the word after it, by the instruction table.
module decoder (
    input logic [63:0] words,
    output types::instruction_t instruction
);
    localparam logic [6:0] PREFIX = 7'h0b;

    logic lane;
    logic [31:0] word;
    logic [28:0] row;
    logic [7:0] op;
    logic [10:0] operands;
    logic [3:0] form, unit;
    logic [1:0] runs_on;

    assign lane = words[6:0] == PREFIX;
    assign word = lane ? words[63:32] : words[31:0];
    assign row = isa::look_up(word);
    assign {op, operands, form, unit, runs_on} = row;

    function automatic logic [5:0] register(input logic [4:0] field, input logic [10:0] as_integer,
                                            input logic [10:0] as_float);
        register = (operands & as_float) != 0 ? {1'b1, field}
                 : (operands & as_integer) != 0 ? {1'b0, field} : 0;
    endfunction

    function automatic logic [31:0] immediate();
        case (form)
            isa::IMM_SIGNED, isa::IMM_LOAD: immediate = {{20{word[31]}}, word[31:20]};
            isa::IMM_STORE: immediate = {{20{word[31]}}, word[31:25], word[11:7]};
            isa::IMM_BRANCH: immediate = {{20{word[31]}}, word[7], word[30:25], word[11:8], 1'b0};
            isa::IMM_UPPER: immediate = {word[31:12], 12'd0};
            isa::IMM_JUMP: immediate = {{12{word[31]}}, word[19:12], word[20], word[30:21], 1'b0};
            isa::IMM_U4: immediate = 32'(word[23:20]);
            isa::IMM_U5: immediate = 32'(word[24:20]);
            isa::IMM_U6: immediate = 32'(word[25:20]);
            isa::IMM_U8: immediate = 32'(word[27:20]);
            isa::IMM_CSR: immediate = 32'(word[31:20]);
            default: immediate = 0;
        endcase
    endfunction

    always_comb begin
        instruction.op = (runs_on & (lane ? isa::ON_LANES : isa::ON_CORE)) != 0 ? op : isa::ILLEGAL;
        instruction.unit = unit;
        instruction.lane = lane;
        instruction.stores = form == isa::IMM_STORE;
        instruction.has_immediate = form != isa::IMM_NONE;
        instruction.rd = register(word[11:7], isa::XD, isa::FD);
        instruction.rs1 = register(word[19:15], isa::X1, isa::F1);
        instruction.rs2 = register(word[24:20], isa::X2, isa::F2);
        instruction.rs3 = register(word[31:27], isa::X3, isa::F3);
        instruction.rs4 = register(word[11:7], isa::X4, 0);
        instruction.scalar = lane ? words[14:12] : 3'b111;
        instruction.predicate = lane ? words[11:7] : 0;
        instruction.negate = lane && words[20];
        instruction.rounding = (operands & isa::RM) != 0 ? word[14:12] : fp::RNE;
        instruction.literal = (operands & isa::U1) != 0 ? word[19:15] : 0;
        instruction.immediate = immediate();
        if (op == isa::ECALL)  // a0 is its result; it reads a0 to a2, and a7
            {instruction.rd, instruction.rs1, instruction.rs2, instruction.rs3, instruction.rs4} =
                {6'd10, 6'd10, 6'd11, 6'd12, 6'd17};
    end
endmodule
