// A queue in a memory. Its user works on `current`, and the next takes a cycle to load.
// DEPTH is a power of two, and the control core never overfills it.
module work_queue #(
    parameter int WIDTH = 32,
    parameter int DEPTH = 2
) (
    input logic clk, reset,
    input logic push,
    input logic [WIDTH-1:0] in,
    input logic may_load, finish,
    output logic valid,
    output logic [WIDTH-1:0] current
);
    localparam int BITS = $clog2(DEPTH);

    logic [BITS:0] pushed, loaded;
    logic load;

    assign load = may_load && !valid && pushed != loaded;

    sram #(.WIDTH(WIDTH), .WORDS(DEPTH)) memory (
        .clk, .read(load), .read_address(loaded[BITS-1:0]), .read_data(current),
        .write(push), .write_address(pushed[BITS-1:0]), .write_data(in));

    always_ff @(posedge clk) begin
        valid <= !reset && (load || (valid && !finish));
        pushed <= reset ? 0 : pushed + (BITS + 1)'(push);
        loaded <= reset ? 0 : loaded + (BITS + 1)'(load);
    end
endmodule
