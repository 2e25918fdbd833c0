// A bank of the OCM: lines of 16 bytes, behind one port.
module ocm_bank (
    input logic clk,
    input logic enable, write,
    input logic [$clog2(hw::ROWS)-1:0] row,
    input logic [15:0] write_mask,
    input logic [127:0] write_data,
    output logic [127:0] read_data
);
    logic [127:0] lines[hw::ROWS];

    always_ff @(posedge clk)
        if (enable) begin
            if (write) lines[row] <= place::merged(lines[row], write_data, write_mask);
            else read_data <= lines[row];
        end
endmodule
