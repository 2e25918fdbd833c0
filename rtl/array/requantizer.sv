// Adds the bias, multiplies by the scale, clamps and rounds. The result comes out 2 * FLOAT_LATENCY
// cycles later.
module requantizer (
    input logic clk,
    input logic busy, enable, finishes,
    input types::operation_t operation,
    input logic [31:0] sum, bias, scale,
    output logic [31:0] result
);
    logic [31:0] biased, late_biased, late_scale, scaled, late_scaled;
    logic whole_word, multiplies;

    assign whole_word = operation.lrm_type == dtype::I32;

    always_comb begin
        biased = 0;
        if (enable) begin
            if (operation.float_sums) biased = fp::add(sum, bias);
            else if (whole_word) biased = sum + bias;
            else biased = 32'(fp::from_integer(sum + bias, 1, fp::SINGLE, fp::RNE));
        end
    end

    stages #(.WIDTH(65), .CYCLES(hw::FLOAT_LATENCY)) adding (
        .clk, .busy, .in({enable, biased, scale}), .out({multiplies, late_biased, late_scale}));

    always_comb begin
        scaled = late_biased;
        if (busy && multiplies && !whole_word) scaled = fp::multiply(late_biased, late_scale);
    end

    stages #(.WIDTH(32), .CYCLES(hw::FLOAT_LATENCY)) multiplying (
        .clk, .busy, .in(scaled), .out(late_scaled));

    function automatic logic [31:0] rounded(input logic [31:0] x);
        logic [33:0] least, most;
        logic [31:0] clamped;
        clamped = fp::less(x, operation.least) ? operation.least : x;
        clamped = fp::less(operation.most, clamped) ? operation.most : clamped;
        least = operation.lrm_type == dtype::I8 ? -128 : operation.lrm_type == dtype::I16 ? -32768 : 0;
        most = least + (operation.lrm_type <= dtype::I8 ? 255 : 65535);
        if (operation.lrm_type == dtype::F32) rounded = clamped;
        else if (dtype::is_code(operation.lrm_type))
            rounded = fp::quantize(clamped, {{15{operation.lrm_zero[16]}}, operation.lrm_zero},
                                   least, most);
        else
            rounded = 32'(fp::narrow(clamped, operation.lrm_type == dtype::F16 ? fp::HALF : fp::BFLOAT,
                                     fp::RNE));
    endfunction

    always_comb begin
        result = late_scaled;
        if (finishes && !whole_word) result = rounded(late_scaled);
    end
endmodule
