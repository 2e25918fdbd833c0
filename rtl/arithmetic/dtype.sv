// Element types, with ONNX's numbers.
package dtype;
    localparam logic [4:0] F32 = 1, U8 = 2, I8 = 3, U16 = 4, I16 = 5, I32 = 6, F16 = 10, BF16 = 16,
        E4M3 = 17, E4M3_UZ = 18, E5M2 = 19, E5M2_UZ = 20, U4 = 21, I4 = 22, E2M1 = 23, E8M0 = 24,
        U2 = 25, I2 = 26;

    // log2 of an element's bits.
    function automatic logic [2:0] bit_shift(input logic [4:0] kind);
        case (kind)
            F32, I32: bit_shift = 5;
            U16, I16, F16, BF16: bit_shift = 4;
            U4, I4, E2M1: bit_shift = 2;
            U2, I2: bit_shift = 1;
            default: bit_shift = 3;
        endcase
    endfunction

    function automatic logic is_signed(input logic [4:0] kind);
        is_signed = kind == I8 || kind == I16 || kind == I4 || kind == I2;
    endfunction

    function automatic logic is_code(input logic [4:0] kind);
        is_code = is_signed(kind) || kind == U8 || kind == U16 || kind == U4 || kind == U2;
    endfunction

    // The value of the integer in the low bits.
    function automatic logic [16:0] to_integer(input logic [15:0] bits, input logic [4:0] kind);
        /*verilator no_inline_task*/
        case (kind)
            I8: to_integer = {{9{bits[7]}}, bits[7:0]};
            U8: to_integer = 17'(bits[7:0]);
            I4: to_integer = {{13{bits[3]}}, bits[3:0]};
            U4: to_integer = 17'(bits[3:0]);
            I2: to_integer = {{15{bits[1]}}, bits[1:0]};
            U2: to_integer = 17'(bits[1:0]);
            I16: to_integer = {bits[15], bits};
            default: to_integer = 17'(bits);
        endcase
    endfunction

    // The value of the float in the low bits.
    function automatic logic [31:0] to_single(input logic [31:0] bits, input logic [4:0] kind);
        /*verilator no_inline_task*/
        logic [7:0] biased, offset;  // offset: the bias, and the bits of the fraction
        logic [3:0] digits;
        case (kind)
            E4M3, E4M3_UZ: {biased, digits} = {4'd0, bits[6:3], bits[6:3] != 0, bits[2:0]};
            E5M2_UZ: {biased, digits} = {3'd0, bits[6:2], 1'b0, bits[6:2] != 0, bits[1:0]};
            default: {biased, digits} = {6'd0, bits[2:1], 2'd0, bits[2:1] != 0, bits[0]};
        endcase
        offset = kind == E4M3 ? 10 : kind == E4M3_UZ ? 11 : kind == E5M2_UZ ? 18 : 2;
        if (kind == F32) to_single = bits;
        else if (kind == BF16) to_single = {bits[15:0], 16'd0};
        else if (kind == F16 || kind == E5M2)
            to_single = fp::from_half(kind == F16 ? bits[15:0] : {bits[7:0], 8'd0});
        else if (kind == E8M0)
            to_single = {1'b0, bits[7:0], bits[7:0] == 0 || bits[7:0] == 8'hff, 22'd0};
        else if (kind == E4M3 ? bits[6:0] == 7'h7f : kind != E2M1 && bits[7:0] == 8'h80)
            to_single = fp::NAN;
        else
            to_single = fp::exactly(kind == E2M1 ? bits[3] : bits[7], 11'(digits),
                                    (biased == 0 ? 8'd1 : biased) - offset);
    endfunction
endpackage
