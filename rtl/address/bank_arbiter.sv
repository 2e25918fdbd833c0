// Serves the requests of a beat. In each cycle every bank picks the line of the lowest PE that still
// lacks one of its lines, and all PEs that want that line are served.
module bank_arbiter (
    input logic clk, reset,
    input logic run,
    input logic loads,  // `requests` are new in the next cycle
    input logic [64*hw::PES-1:0] requests,
    input logic one_by_one, may_close,
    output logic busy, closes,
    output logic [hw::BANKS-1:0] banks,
    output logic [32*hw::BANKS-1:0] lines,
    output logic [32*hw::PES-1:0] tickets
);
    logic [4*hw::PES-1:0] served_before, served;
    logic unserved;

    always_comb begin : picking
        logic [23:0] line;
        logic [hw::SIDE_BITS-1:0] bank;
        logic [3:0] wanted, ways;
        logic stopped;
        {line, bank, wanted, ways, stopped, unserved, banks} = 0;
        lines = 0;
        tickets = 0;
        served = served_before;
        if (run && busy)
            for (int p = 0; p < hw::PES; p++) begin
                wanted = requests[64*p+28+:4] & ~served_before[4*p+:4];
                ways = 0;
                for (int way = 0; way < hw::WAYS; way++)
                    if (wanted[way] && !stopped) begin
                        line = place::line_of(requests[64*p+36+:24], 2'(way));
                        bank = line[hw::SIDE_BITS-1:0];
                        if (!banks[bank]) lines[32*bank+:32] = 32'(line);
                        banks[bank] = 1;
                        ways[way] = lines[32*bank+:32] == 32'(line);
                    end
                stopped = stopped || (one_by_one && wanted != 0);
                unserved = unserved || ways != wanted;
                served[4*p+:4] = served_before[4*p+:4] | ways;
                tickets[32*p+:32] = {ways, requests[64*p+:28]};
            end
    end

    assign closes = run && busy && !unserved && may_close;

    always_ff @(posedge clk) begin
        busy <= !reset && (loads || (busy && !closes));
        served_before <= loads ? 0 : served;
    end
endmodule
