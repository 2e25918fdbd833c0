// Builds an array as flip-flops with an enable for each word, and reads it through a gate for each
// word. Yosys's own tree of multiplexers would toggle half of its nodes at every read.
(* techmap_celltype = "$mem_v2" *)
module register_file (RD_CLK, RD_EN, RD_ARST, RD_SRST, RD_ADDR, RD_DATA, WR_CLK, WR_EN, WR_ADDR, WR_DATA);
    parameter SIZE = 1, ABITS = 1, WIDTH = 1, RD_PORTS = 1, WR_PORTS = 1;
    parameter MEMID = "", OFFSET = 0, INIT = 0, RD_CLK_ENABLE = 0, RD_CLK_POLARITY = 0,
        RD_TRANSPARENCY_MASK = 0, RD_COLLISION_X_MASK = 0, RD_WIDE_CONTINUATION = 0,
        RD_CE_OVER_SRST = 0, RD_ARST_VALUE = 0, RD_SRST_VALUE = 0, RD_INIT_VALUE = 0,
        WR_CLK_ENABLE = 0, WR_CLK_POLARITY = 0, WR_PRIORITY_MASK = 0, WR_WIDE_CONTINUATION = 0;
    input [RD_PORTS-1:0] RD_CLK, RD_EN, RD_ARST, RD_SRST;
    input [RD_PORTS*ABITS-1:0] RD_ADDR;
    output [RD_PORTS*WIDTH-1:0] RD_DATA;
    input [WR_PORTS-1:0] WR_CLK;
    input [WR_PORTS*ABITS-1:0] WR_ADDR;
    input [WR_PORTS*WIDTH-1:0] WR_EN, WR_DATA;

    wire [SIZE*WIDTH-1:0] words;
    genvar w, p;
    for (w = 0; w < SIZE; w = w + 1) begin : word
        wire [WR_PORTS-1:0] hits;
        for (p = 0; p < WR_PORTS; p = p + 1) begin : port
            wire [WIDTH-1:0] data;
            assign hits[p] = WR_EN[WIDTH*p] && WR_ADDR[ABITS*p+:ABITS] == w;
            if (p == 0) assign data = WR_DATA[WIDTH-1:0];
            else assign data = hits[p] ? WR_DATA[WIDTH*p+:WIDTH] : port[p-1].data;
        end
        \$dffe #(.WIDTH(WIDTH), .CLK_POLARITY(1), .EN_POLARITY(1)) held (
            .CLK(WR_CLK[0]), .EN(|hits), .D(port[WR_PORTS-1].data), .Q(words[WIDTH*w+:WIDTH]));
    end
    for (p = 0; p < RD_PORTS; p = p + 1) begin : read
        wire [SIZE-1:0] chosen;
        for (w = 0; w < SIZE; w = w + 1) assign chosen[w] = RD_ADDR[ABITS*p+:ABITS] == w;
        \$pmux #(.WIDTH(WIDTH), .S_WIDTH(SIZE)) gates (
            .A({WIDTH{1'b0}}), .B(words), .S(chosen), .Y(RD_DATA[WIDTH*p+:WIDTH]));
    end
endmodule
