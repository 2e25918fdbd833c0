// The entries that a PE has fetched for its group, and the widening of a step's part of one.
module stream_buffer (
    input logic clk,
    input types::beat_t landed,
    input logic [hw::PIECE_BITS-1:0] piece,
    input logic serves,  // its group's step takes this PE's entry
    input types::widening_t widening,
    input types::step_t step,
    output logic [hw::OPERAND_BITS-1:0] operand
);
    logic [hw::PIECE_BITS-1:0] pieces[hw::STREAM_ENTRIES];
    logic [15:0] zeros[hw::STREAM_ENTRIES];
    logic [31:0] scales[hw::STREAM_ENTRIES];

    always_ff @(posedge clk)
        if (landed.valid)
            case (landed.target)
                types::TO_PIECE: pieces[landed.entry] <= piece;
                types::TO_ZERO: zeros[landed.entry] <= piece[15:0];
                types::TO_SCALE: scales[landed.entry] <= piece[31:0];
                default: ;
            endcase

    // Element i of `bits`, in the low bits.
    function automatic logic [15:0] element(input logic [hw::PIECE_BITS-1:0] bits, input int i,
                                            input logic [2:0] bit_shift);
        case (bit_shift)
            1: element = 16'(bits[2*i+:2]);
            2: element = 16'(bits[4*i+:4]);
            3: element = 16'(bits[8*i+:8]);
            default: element = bits[16*(i%hw::HALF_WIDTH)+:16];
        endcase
    endfunction

    function automatic logic [31:0] as_single(input logic [31:0] bits, input logic [16:0] code);
        if (dtype::is_code(widening.stream_type))
            as_single = fp::exactly(code[16], code[16] ? -code[10:0] : code[10:0], 0);
        else as_single = dtype::to_single(bits, widening.stream_type);
    endfunction

    // Integers lose their zero point, and are 0 past the step's elements. A 16-bit float becomes the
    // top of a single.
    always_comb begin : widen
        logic [hw::PIECE_BITS-1:0] bits;
        logic [2:0] bit_shift;
        logic [15:0] raw;
        logic [16:0] zero, code;
        logic [31:0] single, scale;
        {bit_shift, raw, zero, code} = 0;
        {single, scale} = 0;
        bits = 0;
        operand = 0;
        if (serves) begin
            bit_shift = dtype::bit_shift(widening.stream_type);
            bits = pieces[widening.entry] >> (widening.element << bit_shift);
            zero = !widening.zero_table ? widening.zero
                 : dtype::to_integer(zeros[widening.entry], widening.stream_type);
            if (step.kind == types::STEP_SCALE || step.kind == types::STEP_REQUANT) begin
                scale = dtype::to_single(scales[widening.entry], widening.scale_type);
                // Adding -0 changes no float, not even -0.
                operand[63:32] = widening.main_table ? bits[31:0] : {step.float_sums, 31'd0};
                operand[31:0] = widening.scale_table ? scale : widening.scale;
            end else
                for (int i = 0; i < hw::MACS_PER_PE; i++)
                    if (6'(i) < step.elements) begin
                        raw = element(bits, i, bit_shift);
                        code = dtype::to_integer(raw, widening.stream_type) - zero;
                        if (step.kind == types::STEP_BYTES) operand[10*i+:10] = code[9:0];
                        else if (i < hw::HALF_WIDTH) begin
                            if (step.kind == types::STEP_SHORTS) single = {15'd0, code} << 12;
                            else single = as_single({i == 0 ? bits[31:16] : 16'd0, raw}, code);
                            if (i == 0 && step.kind == types::STEP_SINGLE) operand[31:0] = single;
                            else operand[20*(i%hw::HALF_WIDTH)+:20] = single[31:12];
                        end
                    end
        end
    end
endmodule
