// The float instructions that are pipelined, for the control core and the PEs alike.
package fpu;
    // Whether the instruction's float sources are halves.
    function automatic logic reads_halves(input logic [7:0] op);
        reads_halves = op >= isa::FMADD_H && op <= isa::FCVT_S_H;
    endfunction

    // A register holds a half below ones. Anything else reads as NaN.
    function automatic logic [15:0] unbox(input logic [31:0] register);
        unbox = register[31:16] == 16'hffff ? register[15:0] : 16'h7e00;
    endfunction

    function automatic logic [31:0] operand(input logic [31:0] register, input logic half);
        operand = half ? fp::from_half(unbox(register)) : register;
    endfunction

    function automatic logic [36:0] boxed(input logic [36:0] outcome, input logic half);
        boxed = outcome | (half ? 37'hffff0000 : 37'd0);
    endfunction

    function automatic logic [36:0] with_sign(input logic [31:0] register, input logic negative,
                                              input logic half);
        with_sign = {fp::EXACT, half ? {16'hffff, negative, 15'(unbox(register))}
                                     : {negative, register[30:0]}};
    endfunction

    // Bits 0 to 7 run from -infinity to +infinity; 8 is a signaling NaN and 9 a quiet one.
    function automatic logic [36:0] classify(input logic [31:0] x, input logic half);
        logic [3:0] size;
        size = fp::is_zero(x) ? 0 : x[30:23] < (half ? 113 : 1) ? 1 : fp::is_infinite(x) ? 3 : 2;
        classify = 37'd1 << (fp::is_nan(x) ? 4'd8 + 4'(x[22]) : x[31] ? 4'd3 - size : 4'd4 + size);
    endfunction

    // The outcome for `rounded`, from fp::whole, as a 32-bit integer.
    function automatic logic [36:0] saturate(input logic [34:0] rounded, input logic is_signed);
        logic fits;
        fits = is_signed ? rounded[33:31] == 0 || rounded[33:31] == 7 : rounded[33:32] == 0;
        if (fits) saturate = {rounded[34] ? fp::INEXACT : fp::EXACT, rounded[31:0]};
        else saturate = {fp::INVALID, {32{!rounded[33]}} ^ {is_signed, 31'd0}};
    endfunction

    // One multiply-add serves all the sums and products.
    function automatic logic [36:0] arithmetic(input logic [7:0] op, input logic [31:0] x,
                                               input logic [31:0] y, input logic [31:0] z,
                                               input logic [1:0] format, input logic [2:0] mode);
        logic [95:0] terms;
        case (op)
            isa::FADD_S, isa::FADD_H: terms = {x, fp::ONE, y};
            isa::FSUB_S, isa::FSUB_H: terms = {x, fp::ONE, y ^ fp::SIGN};
            isa::FMUL_S, isa::FMUL_H: terms = {x, y, (x ^ y) & fp::SIGN};
            isa::FMSUB_S, isa::FMSUB_H: terms = {x, y, z ^ fp::SIGN};
            isa::FNMSUB_S, isa::FNMSUB_H: terms = {x ^ fp::SIGN, y, z};
            isa::FNMADD_S, isa::FNMADD_H: terms = {x ^ fp::SIGN, y, z ^ fp::SIGN};
            isa::FCVT_S_H, isa::FCVT_H_S: terms = {x, fp::ONE, x & fp::SIGN};
            default: terms = {x, y, z};
        endcase
        arithmetic = fp::multiply_add(terms[95:64], terms[63:32], terms[31:0], format, mode);
    endfunction

    // The outcome, from the registers a, b and c.
    function automatic logic [36:0] compute(input logic [7:0] op, input logic [31:0] a,
                                            input logic [31:0] b, input logic [31:0] c,
                                            input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic half, to_half, unordered, equal, greatest;
        logic [1:0] format;
        logic [4:0] quiet, loud;  // the flags of the two kinds of comparison
        logic [31:0] x, y, extreme;
        logic [34:0] rounded;
        half = reads_halves(op);
        to_half = half ? op != isa::FCVT_S_H : op == isa::FCVT_H_S;
        format = to_half ? fp::HALF : fp::SINGLE;
        x = operand(a, half);
        y = operand(b, half);
        unordered = fp::is_nan(x) || fp::is_nan(y);
        equal = !unordered && (x == y || fp::is_zero(x | y));
        quiet = fp::is_signaling(x) || fp::is_signaling(y) ? fp::INVALID : fp::EXACT;
        loud = unordered ? fp::INVALID : fp::EXACT;
        greatest = op == isa::FMAX_S || op == isa::FMAX_H || op == isa::FMAXM_S;
        extreme = fp::is_nan(x) || (!fp::is_nan(y) && fp::precedes(x, y) == greatest) ? b : a;
        rounded = fp::whole(x, mode);
        case (op)
            isa::FSGNJ_S, isa::FSGNJ_H: compute = with_sign(a, y[31], half);
            isa::FSGNJN_S, isa::FSGNJN_H: compute = with_sign(a, !y[31], half);
            isa::FSGNJX_S, isa::FSGNJX_H: compute = with_sign(a, x[31] ^ y[31], half);
            isa::FMIN_S, isa::FMIN_H, isa::FMAX_S, isa::FMAX_H:
            compute = boxed({quiet, fp::is_nan(x) && fp::is_nan(y) ? fp::nan_of(format) : extreme},
                            half);
            isa::FMINM_S, isa::FMAXM_S: compute = {quiet, unordered ? fp::NAN : extreme};
            isa::FEQ_S, isa::FEQ_H: compute = {quiet, 32'(equal)};
            isa::FLT_S, isa::FLT_H: compute = {loud, 32'(fp::less(x, y))};
            isa::FLE_S, isa::FLE_H: compute = {loud, 32'(fp::less(x, y) || equal)};
            isa::FCLASS_S, isa::FCLASS_H: compute = classify(x, half);
            isa::FMV_X_W, isa::FMV_W_X: compute = 37'(a);
            isa::FMV_X_H: compute = {fp::EXACT, {16{a[15]}}, a[15:0]};
            isa::FMV_H_X: compute = boxed(37'(a), 1);
            isa::FCVT_W_S, isa::FCVT_W_H: compute = saturate(rounded, 1);
            isa::FCVT_WU_S, isa::FCVT_WU_H: compute = saturate(rounded, 0);
            isa::FCVT_S_W, isa::FCVT_H_W, isa::FCVT_S_WU, isa::FCVT_H_WU, isa::FROUND_S: begin
                compute = boxed(fp::from_integer(op == isa::FROUND_S ? rounded[31:0] : a,
                                                 op != isa::FCVT_S_WU && op != isa::FCVT_H_WU,
                                                 format, mode), half);
                if (op == isa::FROUND_S)
                    compute = {fp::EXACT, fp::is_nan(x) ? fp::NAN
                                        : fp::exponent(x) > 22 ? x : {x[31], compute[30:0]}};
            end
            default: compute = boxed(arithmetic(op, x, y, operand(c, half), format, mode), to_half);
        endcase
    endfunction
endpackage
