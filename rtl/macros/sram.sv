// A memory with a port for reading and one for writing. What was read stays until the next read.
module sram #(
    parameter int WIDTH = 32,
    parameter int WORDS = 2
) (
    input logic clk,
    input logic read, write,
    input logic [$clog2(WORDS)-1:0] read_address, write_address,
    input logic [WIDTH-1:0] write_data,
    output logic [WIDTH-1:0] read_data
);
    logic [WIDTH-1:0] words[WORDS];

    always_ff @(posedge clk) begin
        if (read) read_data <= words[read_address];
        if (write) words[write_address] <= write_data;
    end
endmodule
