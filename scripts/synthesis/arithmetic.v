// Builds multipliers and adders of the library's full adder. Yosys would make that of gates, and
// extend signed factors to the product's width, which doubles a multiplier's size.

(* techmap_celltype = "$mul" *)
module multiplier (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    wire [A_WIDTH:0] factor = {A_SIGNED && A[A_WIDTH-1], A};
    wire [B_WIDTH-1:0] low;
    genvar i;
    for (i = 0; i < B_WIDTH; i = i + 1) begin : row
        wire [A_WIDTH:0] earlier, sum;
        wire [A_WIDTH:0] term = factor & {(A_WIDTH + 1){B[i]}};
        if (i == 0) assign earlier = 0;
        else assign earlier = {A_SIGNED && row[i-1].sum[A_WIDTH], row[i-1].sum[A_WIDTH:1]};
        if (A_SIGNED && i == B_WIDTH - 1) assign sum = earlier - term;
        else assign sum = earlier + term;
        assign low[i] = sum[0];
    end
    wire [A_WIDTH:0] high = row[B_WIDTH-1].sum;
    assign Y = {{Y_WIDTH{A_SIGNED && high[A_WIDTH]}}, high[A_WIDTH:1], low};
endmodule

(* techmap_celltype = "$add $sub" *)
module adder (A, B, Y);
    parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
    parameter _TECHMAP_CELLTYPE_ = "", _TECHMAP_CONSTMSK_A_ = 0, _TECHMAP_CONSTMSK_B_ = 0;
    input [A_WIDTH-1:0] A;
    input [B_WIDTH-1:0] B;
    output [Y_WIDTH-1:0] Y;

    localparam SUBTRACTS = _TECHMAP_CELLTYPE_ == "$sub";
    localparam [Y_WIDTH-1:0] CONSTANT = {{Y_WIDTH{!A_SIGNED}}, _TECHMAP_CONSTMSK_A_[A_WIDTH-1:0]} |
                                        {{Y_WIDTH{!B_SIGNED}}, _TECHMAP_CONSTMSK_B_[B_WIDTH-1:0]} | 1;
    wire [Y_WIDTH-1:0] a = {{Y_WIDTH{A_SIGNED && A[A_WIDTH-1]}}, A};
    wire [Y_WIDTH-1:0] b = {{Y_WIDTH{B_SIGNED && B[B_WIDTH-1]}}, B} ^ {Y_WIDTH{SUBTRACTS}};
    wire [Y_WIDTH:0] carry;
    assign carry[0] = SUBTRACTS;
    genvar i;
    for (i = 0; i < Y_WIDTH; i = i + 1)
        if (CONSTANT[i])  // as gates, so that the constant simplifies them
            assign {carry[i+1], Y[i]} = {a[i] & b[i] | carry[i] & (a[i] | b[i]), a[i] ^ b[i] ^ carry[i]};
        else FAX1 adder (.A(a[i]), .B(b[i]), .C(carry[i]), .YC(carry[i+1]), .YS(Y[i]));
endmodule
