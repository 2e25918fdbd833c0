// The integer instructions, loads and stores, for the control core and the PEs alike.
package alu;
    function automatic logic [31:0] leading_zeros(input logic [31:0] x);
        leading_zeros = 32;
        for (int i = 0; i < 32; i++) if (x[i]) leading_zeros = 31 - i;
    endfunction

    function automatic logic [31:0] trailing_zeros(input logic [31:0] x);
        trailing_zeros = 32;
        for (int i = 31; i >= 0; i--) if (x[i]) trailing_zeros = i;
    endfunction

    // `b` is the immediate, where there is one.
    function automatic logic [31:0] compute(input logic [7:0] op, input logic [31:0] a,
                                            input logic [31:0] b);
        /*verilator no_inline_task*/
        logic less, below;
        less = $signed(a) < $signed(b);
        below = a < b;
        case (op)
            isa::ADD, isa::ADDI, isa::LUI, isa::AMOADD_W: compute = a + b;
            isa::SUB: compute = a - b;
            isa::SLL, isa::SLLI: compute = a << b[4:0];
            isa::SRL, isa::SRLI: compute = a >> b[4:0];
            isa::SRA, isa::SRAI: compute = $signed(a) >>> b[4:0];
            isa::SLT, isa::SLTI: compute = 32'(less);
            isa::SLTU, isa::SLTIU: compute = 32'(below);
            isa::XOR, isa::XORI, isa::AMOXOR_W: compute = a ^ b;
            isa::OR, isa::ORI, isa::AMOOR_W: compute = a | b;
            isa::AND, isa::ANDI, isa::AMOAND_W: compute = a & b;
            isa::ANDN: compute = a & ~b;
            isa::ORN: compute = a | ~b;
            isa::XNOR: compute = ~(a ^ b);
            isa::MIN, isa::AMOMIN_W: compute = less ? a : b;
            isa::MINU, isa::AMOMINU_W: compute = below ? a : b;
            isa::MAX, isa::AMOMAX_W: compute = less ? b : a;
            isa::MAXU, isa::AMOMAXU_W: compute = below ? b : a;
            isa::ROL, isa::ROR, isa::RORI:
            compute = 32'({a, a} >> (op == isa::ROL ? -b[4:0] : b[4:0]));
            isa::CLZ: compute = leading_zeros(a);
            isa::CTZ: compute = trailing_zeros(a);
            isa::CPOP: compute = $countones(a);
            isa::SEXT_B: compute = {{24{a[7]}}, a[7:0]};
            isa::SEXT_H: compute = {{16{a[15]}}, a[15:0]};
            isa::ZEXT_H: compute = 32'(a[15:0]);
            isa::ORC_B: compute = {{8{|a[31:24]}}, {8{|a[23:16]}}, {8{|a[15:8]}}, {8{|a[7:0]}}};
            isa::REV8: compute = {a[7:0], a[15:8], a[23:16], a[31:24]};
            isa::AMOSWAP_W: compute = b;
            default: compute = a;
        endcase
    endfunction

    function automatic logic [31:0] multiply(input logic [7:0] op, input logic [31:0] a,
                                             input logic [31:0] b);
        logic signed [32:0] left, right;
        logic signed [63:0] product;
        left = {op != isa::MULHU && a[31], a};
        right = {op == isa::MULH && b[31], b};
        product = 64'(left) * 64'(right);
        multiply = op == isa::MUL ? product[31:0] : product[63:32];
    endfunction

    function automatic logic [2:0] access_bytes(input logic [7:0] op);
        case (op)
            isa::LB, isa::LBU, isa::SB, isa::FLQ_B, isa::FLQ_BU, isa::FSQ_B, isa::FSQ_BU:
            access_bytes = 1;
            isa::LH, isa::LHU, isa::SH, isa::FLH, isa::FSH: access_bytes = 2;
            default: access_bytes = 4;
        endcase
    endfunction

    // The register that a load makes of `word`, whose low bytes are those in memory.
    function automatic logic [31:0] loaded(input logic [7:0] op, input logic [31:0] word);
        /*verilator no_inline_task*/
        logic negative;
        logic [7:0] magnitude;
        negative = op == isa::FLQ_B && word[7];
        magnitude = negative ? -word[7:0] : word[7:0];
        case (op)
            isa::LB: loaded = {{24{word[7]}}, word[7:0]};
            isa::LBU: loaded = 32'(word[7:0]);
            isa::LH: loaded = {{16{word[15]}}, word[15:0]};
            isa::LHU: loaded = 32'(word[15:0]);
            isa::FLH: loaded = {16'hffff, word[15:0]};
            isa::FLQ_B, isa::FLQ_BU: loaded = fp::exactly(negative, 11'(magnitude), 0);
            default: loaded = word;
        endcase
    endfunction
endpackage
