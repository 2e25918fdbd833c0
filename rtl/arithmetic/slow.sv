// Divide, square root, exp and log. These are behavioural: they give the bits, and not the gates.
package slow;
    function automatic logic [31:0] divide_integers(input logic [31:0] a, input logic [31:0] b,
                                                    input logic is_signed, input logic remainder);
        logic a_negative, b_negative;
        logic [31:0] dividend, divisor;
        a_negative = is_signed && a[31];
        b_negative = is_signed && b[31];
        dividend = a_negative ? -a : a;
        divisor = b_negative ? -b : b;
        if (b == 0) divide_integers = remainder ? a : 32'hffffffff;
        else if (remainder) divide_integers = a_negative ? -(dividend % divisor) : dividend % divisor;
        else divide_integers = a_negative != b_negative ? -(dividend / divisor) : dividend / divisor;
    endfunction

    // {exponent, significand} of a number that is not 0, with the significand's top bit set.
    function automatic logic [35:0] normalized(input logic [31:0] x);
        /*verilator no_inline_task*/
        logic [31:0] zeros;
        zeros = alu::leading_zeros({fp::significand(x), 8'd0});
        normalized = {fp::exponent(x) - 12'(zeros), fp::significand(x) << zeros};
    endfunction

    function automatic logic [36:0] divide(input logic [31:0] x, input logic [31:0] y,
                                           input logic [1:0] format, input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic [35:0] top, bottom;
        logic [63:0] dividend, divisor;
        logic [31:0] sign;
        top = normalized(x);
        bottom = normalized(y);
        dividend = {top[23:0], 40'd0};
        divisor = 64'(bottom[23:0]);
        sign = fp::sign_of(format, x[31] ^ y[31]);
        if (fp::is_signaling(x) || fp::is_signaling(y) || fp::is_zero(x | y) ||
            (fp::is_infinite(x) && fp::is_infinite(y)))
            divide = {fp::INVALID, fp::nan_of(format)};
        else if (fp::is_nan(x) || fp::is_nan(y)) divide = {fp::EXACT, fp::nan_of(format)};
        else if (fp::is_infinite(x) || fp::is_zero(y))
            divide = {fp::is_infinite(x) ? fp::EXACT : fp::BY_ZERO, fp::infinity_of(format) | sign};
        else if (fp::is_zero(x) || fp::is_infinite(y)) divide = {fp::EXACT, sign};
        else
            divide = fp::round(x[31] ^ y[31], dividend / divisor | 64'(dividend % divisor != 0),
                               top[35:24] - bottom[35:24] + 12'd23, format, mode);
    endfunction

    function automatic logic [36:0] square_root(input logic [31:0] x, input logic [1:0] format,
                                                input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic [35:0] parts;
        logic [63:0] rest, root, place;
        parts = normalized(x);
        rest = 64'(parts[23:0]) << (parts[24] ? 34 : 33);  // units in bit 56, and an even exponent
        root = 0;
        for (int i = 56; i >= 0; i = i - 2) begin
            place = 64'd1 << i;
            if (rest >= root + place) begin
                rest = rest - root - place;
                root = (root >> 1) + place;
            end else root = root >> 1;
        end
        if (fp::is_nan(x))
            square_root = {fp::is_signaling(x) ? fp::INVALID : fp::EXACT, fp::nan_of(format)};
        else if (fp::is_zero(x)) square_root = {fp::EXACT, fp::sign_of(format, x[31])};
        else if (x[31]) square_root = {fp::INVALID, fp::nan_of(format)};
        else if (fp::is_infinite(x)) square_root = {fp::EXACT, fp::infinity_of(format)};
        else
            square_root = fp::round(0, root | 64'(rest != 0), {parts[35], parts[35:25]} + 12'd35,
                                    format, mode);
    endfunction

    // exp and log are defined by their steps, each rounded as a single.
    localparam logic [31:0] LN2_HIGH = 32'h3f318000, LN2_LOW = 32'hb95e8083, LOG2_E = 32'h3fb8aa3b,
        EXP_LEAST = 32'hc2d00000, EXP_MOST = 32'h42b20000, ROOT_OF_HALF = 32'h3f3504f3,
        TWO = 32'h40000000;
    // 1/2, 1/6 ... 1/5040, and 2/3, 2/5 ... 2/9.
    localparam logic [191:0] EXP_SERIES = 192'h3f000000_3e2aaaab_3d2aaaab_3c088889_3ab60b61_39500d01;
    localparam logic [127:0] LOG_SERIES = 128'h3f2aaaab_3ecccccd_3e924925_3e638e39;

    function automatic logic [31:0] subtract(input logic [31:0] a, input logic [31:0] b);
        subtract = fp::add(a, b ^ fp::SIGN);
    endfunction

    function automatic logic [31:0] power_of_two(input logic [7:0] power);
        power_of_two = {1'b0, power + 8'd127, 23'd0};
    endfunction

    // e^x = 2^n e^r, with |r| <= ln 2 / 2.
    function automatic logic [31:0] exp(input logic [31:0] x);
        /*verilator no_inline_task*/
        logic [31:0] bounded, power, n, r, tail;
        bounded = fp::less(x, EXP_MOST) ? x : EXP_MOST;
        power = 32'(fp::whole(fp::multiply(bounded, LOG2_E), fp::RNE));
        n = 32'(fp::from_integer(power, 1, fp::SINGLE, fp::RNE));
        r = subtract(subtract(bounded, fp::multiply(n, LN2_HIGH)), fp::multiply(n, LN2_LOW));
        tail = EXP_SERIES[31:0];
        for (int i = 1; i < 6; i++) tail = fp::add(EXP_SERIES[32*i+:32], fp::multiply(r, tail));
        exp = fp::add(fp::ONE, fp::add(r, fp::multiply(fp::multiply(r, r), tail)));
        exp = fp::multiply(exp, power_of_two(power[8:1]));
        exp = fp::multiply(exp, power_of_two(power[7:0] - power[8:1]));
        if (fp::is_nan(x)) exp = fp::NAN;
        else if (fp::less(x, EXP_LEAST)) exp = 0;
    endfunction

    // ln x = n ln 2 + ln(1 + f), and ln(1 + f) = 2 atanh s with s = f / (2 + f).
    function automatic logic [31:0] log(input logic [31:0] x);
        /*verilator no_inline_task*/
        logic subnormal;
        logic [31:0] bits, power, f, n, s, z, tail;
        subnormal = x[30:23] == 0;
        bits = subnormal ? fp::multiply(x, power_of_two(24)) : x;
        power = $signed(bits - ROOT_OF_HALF) >>> 23;
        f = subtract(bits - (power << 23), fp::ONE);
        n = 32'(fp::from_integer(power - (subnormal ? 24 : 0), 1, fp::SINGLE, fp::RNE));
        s = 32'(divide(f, fp::add(TWO, f), fp::SINGLE, fp::RNE));
        z = fp::multiply(s, s);
        tail = 0;
        for (int i = 0; i < 4; i++) tail = fp::multiply(z, fp::add(LOG_SERIES[32*i+:32], tail));
        tail = subtract(fp::multiply(s, subtract(f, tail)), fp::multiply(n, LN2_LOW));
        if (fp::is_zero(x)) log = fp::INFINITY | fp::SIGN;
        else if (fp::is_nan(x) || x[31]) log = fp::NAN;
        else if (fp::is_infinite(x)) log = x;
        else log = fp::add(fp::multiply(n, LN2_HIGH), subtract(f, tail));
    endfunction

    // The outcome, from the registers a and b.
    function automatic logic [36:0] compute(input logic [7:0] op, input logic [31:0] a,
                                            input logic [31:0] b, input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic half;
        logic [1:0] format;
        half = fpu::reads_halves(op);
        format = half ? fp::HALF : fp::SINGLE;
        case (op)
            isa::DIV, isa::DIV_TRAP: compute = 37'(divide_integers(a, b, 1, 0));
            isa::DIVU, isa::DIVU_TRAP: compute = 37'(divide_integers(a, b, 0, 0));
            isa::REM, isa::REM_TRAP: compute = 37'(divide_integers(a, b, 1, 1));
            isa::REMU, isa::REMU_TRAP: compute = 37'(divide_integers(a, b, 0, 1));
            isa::FDIV_S, isa::FDIV_H:
            compute = divide(fpu::operand(a, half), fpu::operand(b, half), format, mode);
            isa::FSQRT_S, isa::FSQRT_H: compute = square_root(fpu::operand(a, half), format, mode);
            isa::FEXP_S: compute = 37'(exp(a));
            default: compute = 37'(log(a));
        endcase
        compute = fpu::boxed(compute, half);
    endfunction
endpackage
