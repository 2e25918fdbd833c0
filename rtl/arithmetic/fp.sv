// IEEE 754 arithmetic. Operands are singles; a narrower value is widened first, which is exact, and
// a result is rounded once, to its own format. An *outcome* is {flags, result}.
package fp;
    localparam logic [1:0] SINGLE = 0, HALF = 1, BFLOAT = 2;
    localparam logic [2:0] RNE = 0, RTZ = 1, RDN = 2, RUP = 3, DYNAMIC = 7;  // 4 is RMM
    localparam logic [4:0] EXACT = 0, INEXACT = 1, UNDERFLOW = 2, OVERFLOW = 4, BY_ZERO = 8,
        INVALID = 16;
    localparam logic [31:0] ONE = 32'h3f800000, INFINITY = 32'h7f800000, NAN = 32'h7fc00000,
        SIGN = 32'h80000000;

    function automatic logic is_nan(input logic [31:0] x);
        is_nan = x[30:0] > INFINITY[30:0];
    endfunction

    function automatic logic is_signaling(input logic [31:0] x);
        is_signaling = is_nan(x) && !x[22];
    endfunction

    function automatic logic is_infinite(input logic [31:0] x);
        is_infinite = x[30:0] == INFINITY[30:0];
    endfunction

    function automatic logic is_zero(input logic [31:0] x);
        is_zero = x[30:0] == 0;
    endfunction

    // A finite x is significand(x) * 2^(exponent(x) - 23).
    function automatic logic [23:0] significand(input logic [31:0] x);
        significand = {x[30:23] != 0, x[22:0]};
    endfunction

    function automatic logic signed [11:0] exponent(input logic [31:0] x);
        exponent = (x[30:23] == 0 ? 12'd1 : 12'(x[30:23])) - 12'd127;
    endfunction

    // The order of numbers, with -0 below +0.
    function automatic logic precedes(input logic [31:0] a, input logic [31:0] b);
        precedes = a[31] != b[31] ? a[31] : a[31] ? a > b : a < b;
    endfunction

    function automatic logic less(input logic [31:0] a, input logic [31:0] b);
        less = !is_nan(a) && !is_nan(b) && !is_zero(a | b) && precedes(a, b);
    endfunction

    function automatic logic [31:0] infinity_of(input logic [1:0] format);
        infinity_of = format == SINGLE ? INFINITY : format == HALF ? 32'h7c00 : 32'h7f80;
    endfunction

    function automatic logic [31:0] nan_of(input logic [1:0] format);
        nan_of = format == SINGLE ? NAN : format == HALF ? 32'h7e00 : 32'h7fc0;
    endfunction

    function automatic logic [31:0] sign_of(input logic [1:0] format, input logic negative);
        sign_of = format == SINGLE ? {negative, 31'd0} : {16'd0, negative, 15'd0};
    endfunction

    // The single that is magnitude * 2^power, which must be 0 or normal.
    function automatic logic [31:0] exactly(input logic negative, input logic [10:0] magnitude,
                                            input logic [7:0] power);
        /*verilator no_inline_task*/
        logic [10:0] digits;
        logic [7:0] biased;
        digits = magnitude;
        biased = power + 8'd137;
        for (int shift = 8; shift > 0; shift = shift / 2)
            if (digits >> 11 - shift == 0) begin
                digits = digits << shift;
                biased = biased - 8'(shift);
            end
        exactly = {negative, magnitude == 0 ? 8'd0 : biased, digits[9:0], 13'd0};
    endfunction

    function automatic logic [31:0] from_half(input logic [15:0] x);
        if (x[14:10] == 31) from_half = {x[15], 8'hff, x[9:0], 13'd0};
        else if (x[14:10] == 0) from_half = exactly(x[15], 11'(x[9:0]), -8'd24);
        else from_half = {x[15], 8'(x[14:10]) + 8'd112, x[9:0], 13'd0};
    endfunction

    // Whether to add one to digits that end in `odd`, after which come `half` and then `rest`.
    function automatic logic rounds_up(input logic [2:0] mode, input logic negative,
                                       input logic odd, input logic half, input logic rest);
        case (mode)
            RNE: rounds_up = half && (rest || odd);
            RTZ: rounds_up = 0;
            RDN: rounds_up = negative && (half || rest);
            RUP: rounds_up = !negative && (half || rest);
            default: rounds_up = half;
        endcase
    endfunction

    // {inexact, digits / 2^places, rounded}
    function automatic logic [32:0] drop(input logic [31:0] digits, input logic [11:0] places,
                                         input logic negative, input logic [2:0] mode);
        logic [63:0] split;
        logic up;
        split = places > 32 ? 64'(digits != 0) : {digits, 32'd0} >> places[5:0];
        up = rounds_up(mode, negative, split[32], split[31], split[30:0] != 0);
        drop = {split[31:0] != 0, split[63:32] + 32'(up)};
    endfunction

    // The outcome for magnitude * 2^(power - 63), whose lowest bit stands for all below it.
    function automatic logic [36:0] round(input logic negative, input logic [63:0] magnitude,
                                          input logic signed [11:0] power,
                                          input logic [1:0] format, input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic [63:0] digits;
        logic signed [11:0] biased;
        logic [4:0] fraction_bits;
        logic [31:0] top, bits;
        logic [32:0] kept, unbounded;
        logic tiny;
        fraction_bits = format == SINGLE ? 23 : format == HALF ? 10 : 7;
        digits = magnitude;
        biased = power + (format == HALF ? 12'd15 : 12'd127);
        for (int shift = 32; shift > 0; shift = shift / 2)
            if (digits >> 64 - shift == 0) begin
                digits = digits << shift;
                biased = biased - 12'(shift);
            end
        top = {digits[63:33], digits[32:0] != 0};
        kept = drop(top, 12'd31 - 12'(fraction_bits) + (biased < 1 ? 12'd1 - biased : 12'd0),
                    negative, mode);
        bits = kept[31:0] + (biased < 1 ? 0 : {20'd0, biased - 12'd1} << fraction_bits);
        tiny = biased < 0;
        if (biased == 0) begin
            unbounded = drop(top, 12'd31 - 12'(fraction_bits), negative, mode);
            tiny = unbounded[31:0] >> fraction_bits == 1;
        end
        if (magnitude == 0) round = 0;
        else if (biased > 255 || bits >= infinity_of(format))
            round = {OVERFLOW | INEXACT,
                     infinity_of(format) - 32'(!rounds_up(mode, negative, 1, 1, 1))};
        else round = {!kept[32] ? EXACT : tiny ? UNDERFLOW | INEXACT : INEXACT, bits};
        round = round | 37'(sign_of(format, negative));
    endfunction

    // The outcome for a * b + c.
    function automatic logic [36:0] multiply_add(input logic [31:0] a, input logic [31:0] b,
                                                 input logic [31:0] c, input logic [1:0] format,
                                                 input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic product_sign, infinite, invalid, swap, negative;
        logic [63:0] product, addend, upper, lower, aligned, sum;
        logic signed [11:0] product_power, addend_power;
        logic [11:0] distance;
        product_sign = a[31] ^ b[31];
        infinite = is_infinite(a) || is_infinite(b);
        invalid = infinite && (is_zero(a) || is_zero(b) || (!is_nan(a) && !is_nan(b) &&
                  is_infinite(c) && c[31] != product_sign));
        if (invalid || is_signaling(a) || is_signaling(b) || is_signaling(c))
            multiply_add = {INVALID, nan_of(format)};
        else if (is_nan(a) || is_nan(b) || is_nan(c)) multiply_add = {EXACT, nan_of(format)};
        else if (infinite || is_infinite(c))
            multiply_add = {EXACT,
                            infinity_of(format) | sign_of(format, infinite ? product_sign : c[31])};
        else begin
            // Both have their units in bit 60.
            product = {2'd0, 48'(significand(a)) * 48'(significand(b)), 14'd0};
            addend = {3'd0, significand(c), 37'd0};
            addend_power = exponent(c);
            product_power = product == 0 ? addend_power : exponent(a) + exponent(b);
            swap = addend_power > product_power;
            upper = swap ? addend : product;
            lower = swap ? product : addend;
            distance = swap ? addend_power - product_power : product_power - addend_power;
            aligned = distance > 63 ? 64'(lower != 0) : lower >> distance[5:0] |
                      64'((lower & ~({64{1'b1}} << distance[5:0])) != 0);
            sum = product_sign == c[31] ? upper + aligned : upper - aligned;
            negative = (swap ? c[31] : product_sign) ^ sum[63];
            if (sum == 0 && product_sign != c[31]) negative = mode == RDN;
            multiply_add = round(negative, sum[63] ? -sum : sum,
                                 (swap ? addend_power : product_power) + 12'd3, format, mode);
        end
    endfunction

    // Singles, rounded to nearest even.
    function automatic logic [31:0] fused(input logic [31:0] a, input logic [31:0] b,
                                          input logic [31:0] c);
        fused = 32'(multiply_add(a, b, c, SINGLE, RNE));
    endfunction

    function automatic logic [31:0] add(input logic [31:0] a, input logic [31:0] b);
        add = fused(a, ONE, b);
    endfunction

    function automatic logic [31:0] multiply(input logic [31:0] a, input logic [31:0] b);
        multiply = fused(a, b, SIGN);
    endfunction

    // The outcome for x in another format.
    function automatic logic [36:0] narrow(input logic [31:0] x, input logic [1:0] format,
                                           input logic [2:0] mode);
        if (is_nan(x)) narrow = {is_signaling(x) ? INVALID : EXACT, nan_of(format)};
        else if (is_infinite(x)) narrow = {EXACT, infinity_of(format) | sign_of(format, x[31])};
        else narrow = round(x[31], {significand(x), 40'd0}, exponent(x), format, mode);
    endfunction

    function automatic logic [36:0] from_integer(input logic [31:0] x, input logic is_signed,
                                                 input logic [1:0] format, input logic [2:0] mode);
        logic negative;
        negative = is_signed && x[31];
        from_integer = round(negative, {negative ? -x : x, 32'd0}, 31, format, mode);
    endfunction

    // {inexact, x rounded to a signed integer of 34 bits}. From 2^32 on, and for NaN, it is 2^32.
    function automatic logic [34:0] whole(input logic [31:0] x, input logic [2:0] mode);
        /*verilator no_inline_task*/
        logic [32:0] kept;
        kept = drop({significand(x), 8'd0}, 12'd31 - exponent(x), x[31], mode);
        if (exponent(x) > 31) whole = {1'b0, x[31] && !is_nan(x), 33'h100000000};
        else whole = {kept[32], x[31] ? -{2'd0, kept[31:0]} : 34'(kept[31:0])};
    endfunction

    // x rounded to even, plus a zero point, and saturated. NaN gives the least.
    function automatic logic [31:0] quantize(input logic [31:0] x, input logic [31:0] zero,
                                             input logic signed [33:0] least,
                                             input logic signed [33:0] most);
        logic signed [33:0] code;
        code = 34'(whole(x, RNE)) + {{2{zero[31]}}, zero};
        quantize = 32'(is_nan(x) || code < least ? least : code > most ? most : code);
    endfunction
endpackage
