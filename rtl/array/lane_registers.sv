// A PE's integer and float registers, with a write port for each of its pipelines.
module lane_registers (
    input logic clk,
    input types::lane_t command,
    output logic [31:0] first, second, third, predicate,

    input types::retire_t retire,
    input logic [32:0] computed, multiplied, floated, loaded, shifted  // {this PE writes, value}
);
    logic [31:0] words[64];

    assign first = command.rs1 == 0 ? 0 : words[command.rs1];
    assign second = command.rs2 == 0 ? 0 : words[command.rs2];
    assign third = command.rs3 == 0 ? 0 : words[command.rs3];
    assign predicate = words[{1'b0, command.predicate}];

    // Products and shifts are integers.
    always_ff @(posedge clk) begin
        if (computed[32]) words[command.rd] <= computed[31:0];
        if (retire.multiply && multiplied[32])
            words[{1'b0, retire.multiply_rd[4:0]}] <= multiplied[31:0];
        if (retire.floats && floated[32]) words[retire.float_rd] <= floated[31:0];
        if (retire.load && loaded[32]) words[retire.load_rd] <= loaded[31:0];
        if (retire.shift && shifted[32]) words[{1'b0, retire.shift_rd[4:0]}] <= shifted[31:0];
    end
endmodule
