// The control core's loads and stores, of its own data and of the OCM.
module scalar_memory (
    input logic clk, reset,
    input logic begins, stores,
    input logic [7:0] op,
    input logic [5:0] rd,
    input logic [31:0] address, value,

    output types::access_t own, ocm,
    input logic [31:0] own_data,
    input logic [hw::ROW_BITS-1:0] ocm_lines,

    output logic own_done, ocm_done,
    output logic [5:0] own_rd, ocm_rd,
    output logic [31:0] own_result, ocm_result
);
    localparam logic [3:0] OCM_WINDOW = 4'he;

    types::access_t access;
    logic [7:0] access_op, ocm_op;
    logic [5:0] access_rd;
    logic [hw::ROW_SHIFT-1:0] ocm_offset;

    always_ff @(posedge clk) begin
        access <= {begins && !reset, stores, alu::access_bytes(op), address, value};
        {access_op, access_rd} <= {op, rd};
    end

    always_comb begin
        own = access;
        ocm = access;
        own.valid = access.valid && access.address[31:28] < OCM_WINDOW;
        ocm.valid = access.valid && access.address[31:28] >= OCM_WINDOW;
    end

    delay_line #(.WIDTH(38), .CYCLES(hw::LOAD_LATENCY - 2)) own_loads (
        .clk, .reset, .in_valid(own.valid && !own.write),
        .in({access_rd, alu::loaded(access_op, own_data)}), .out_valid(own_done),
        .out({own_rd, own_result}), .busy());

    delay_line #(.WIDTH(14 + hw::ROW_SHIFT), .CYCLES(hw::OCM_LATENCY - 1)) ocm_loads (
        .clk, .reset, .in_valid(ocm.valid && !ocm.write),
        .in({access_rd, access_op, access.address[hw::ROW_SHIFT-1:0]}), .out_valid(ocm_done),
        .out({ocm_rd, ocm_op, ocm_offset}), .busy());

    always_comb begin
        ocm_result = 0;
        if (ocm_done)
            ocm_result = alu::loaded(ocm_op, 32'({ocm_lines[23:0], ocm_lines} >> 8 * ocm_offset));
    end
endmodule
