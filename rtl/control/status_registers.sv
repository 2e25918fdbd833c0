// The CSRs.
module status_registers (
    input logic clk, reset,
    input logic counts, issues,
    input types::instruction_t instruction,
    input logic [31:0] source,
    input logic [4:0] raised,  // by the instruction that issues
    output logic [31:0] value,
    output logic [2:0] rounding
);
    localparam logic [11:0] FFLAGS = 1, FRM = 2, FCSR = 3;

    logic [4:0] flags;
    logic [63:0] cycle, retired;
    logic [11:0] number;
    logic [7:0] given, written;
    logic accesses;

    assign number = instruction.immediate[11:0];
    assign given = source[7:0] | 8'(instruction.literal);
    assign accesses = issues && instruction.op >= isa::CSRRW && instruction.op <= isa::CSRRCI;

    always_comb begin
        case (number)
            FFLAGS: value = 32'(flags);
            FRM: value = 32'(rounding);
            FCSR: value = 32'({rounding, flags});
            12'hc00: value = cycle[31:0];
            12'hc80: value = cycle[63:32];
            12'hc02: value = retired[31:0];
            12'hc82: value = retired[63:32];
            12'hfc0: value = hw::ARRAY_SIZE;
            12'hfc1: value = hw::MACS_PER_PE;
            12'hfc2: value = hw::LRM_BYTES;
            12'hfc3: value = hw::OCM_BYTES;
            12'hfc4: value = 1;
            default: value = 0;
        endcase
        case (instruction.op)
            isa::CSRRW, isa::CSRRWI: written = given;
            isa::CSRRS, isa::CSRRSI: written = value[7:0] | given;
            default: written = value[7:0] & ~given;
        endcase
    end

    always_ff @(posedge clk) begin
        cycle <= cycle + 64'(counts);
        retired <= retired + 64'(issues);
        flags <= accesses && (number == FFLAGS || number == FCSR) ? written[4:0] : flags | raised;
        if (accesses && number == FRM) rounding <= written[2:0];
        if (accesses && number == FCSR) rounding <= written[7:5];
        if (reset) {flags, rounding, cycle, retired} <= 0;
    end
endmodule
