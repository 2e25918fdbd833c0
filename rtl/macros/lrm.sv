// A PE's local memory, with a port for the PE and one for flows. Both take any byte address, as a
// memory of even and odd words with a rotator does. A write has 1 to 4 bytes; 0 is none.
module lrm (
    input logic clk,
    input logic read,
    input logic [2:0] write_bytes,
    input logic [15:0] address,
    input logic [31:0] write_data,
    output logic [8*hw::MACS_PER_PE-1:0] read_data,

    input logic flow_read,
    input logic [2:0] flow_write_bytes,
    input logic [15:0] flow_address,
    input logic [31:0] flow_write_data,
    output logic [31:0] flow_read_data
);
    localparam int BITS = $clog2(hw::LRM_BYTES);

    logic [7:0] bytes[hw::LRM_BYTES];

    function automatic logic [BITS-1:0] at(input logic [15:0] start, input int offset);
        at = BITS'(start) + BITS'(offset);
    endfunction

    function automatic logic [31:0] word(input logic [15:0] start, input int offset);
        word = {bytes[at(start, offset+3)], bytes[at(start, offset+2)], bytes[at(start, offset+1)],
                bytes[at(start, offset)]};
    endfunction

    always_ff @(posedge clk) begin
        if (read) for (int i = 0; i < hw::MACS_PER_PE; i += 4) read_data[8*i+:32] <= word(address, i);
        if (flow_read) flow_read_data <= word(flow_address, 0);
        if (write_bytes != 0)
            for (int i = 0; i < 4; i++)
                if (3'(i) < write_bytes) bytes[at(address, i)] <= write_data[8*i+:8];
        if (flow_write_bytes != 0)
            for (int i = 0; i < 4; i++)
                if (3'(i) < flow_write_bytes) bytes[at(flow_address, i)] <= flow_write_data[8*i+:8];
    end
endmodule
