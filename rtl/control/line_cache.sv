// A direct-mapped cache of read-only 64-byte lines, which fetches ahead of the line that its user
// enters. Even and odd lines are in banks of their own, so a read gives a line and the next.
module line_cache #(
    parameter int BYTES = 4096
) (
    input logic clk, reset,
    output logic settled,  // it has cleared its tags, and has nothing left to request

    input logic read,
    input logic [25:0] read_line,
    output logic [1:0] hits,
    output logic [1023:0] data,

    input logic enter,
    input logic [25:0] enter_line,

    output logic request,
    output logic [25:0] request_line,
    input logic fill,
    input logic [25:0] fill_line,
    input logic [511:0] fill_data
);
    localparam int LINES = BYTES / 64, BITS = $clog2(LINES);

    function automatic logic [BITS-1:0] place_of(input logic [25:0] line);
        place_of = BITS'(line % 26'(LINES));
    endfunction

    logic clearing;
    logic [BITS-1:0] cleared;

    always_ff @(posedge clk) begin
        clearing <= reset || (clearing && cleared != BITS'(LINES - 1));
        cleared <= reset ? 0 : cleared + BITS'(clearing);
    end

    // ---- The lines that have arrived

    logic [25:0] line_read;
    logic [53:0] tags;  // {valid, line} of each bank
    logic [1023:0] lines;

    for (genvar odd = 0; odd < 2; odd++) begin : bank
        logic [BITS-1:0] read_place, write_place;
        logic write;
        assign read_place = place_of(read_line + 26'(read_line[0] != odd));
        assign write_place = clearing ? cleared : place_of(fill_line);
        assign write = (clearing || fill) && write_place[0] == odd;

        sram #(.WIDTH(27), .WORDS(LINES / 2)) tag_memory (
            .clk, .read, .read_address(read_place[BITS-1:1]), .read_data(tags[27*odd+:27]),
            .write, .write_address(write_place[BITS-1:1]), .write_data({!clearing, fill_line}));
        sram #(.WIDTH(512), .WORDS(LINES / 2)) line_memory (
            .clk, .read, .read_address(read_place[BITS-1:1]), .read_data(lines[512*odd+:512]),
            .write, .write_address(write_place[BITS-1:1]), .write_data(fill_data));
    end

    always_ff @(posedge clk) if (read) line_read <= read_line;

    assign data = line_read[0] ? {lines[511:0], lines[1023:512]} : lines;
    assign hits[0] = (line_read[0] ? tags[53:27] : tags[26:0]) == {1'b1, line_read};
    assign hits[1] = (line_read[0] ? tags[26:0] : tags[53:27]) == {1'b1, line_read + 26'd1};

    // ---- The prefetcher has been through lines [first, next), and goes on to `limit`

    logic [25:0] first, next, limit;
    logic [26:0] requested;  // {valid, line} that was last requested for a place
    logic looks, checks;
    logic displaced;  // another line was requested for the place just as `requested` was read

    assign looks = !clearing && next < limit;
    assign request = checks && (displaced || requested != {1'b1, request_line});
    assign settled = !clearing && !looks && !checks;

    sram #(.WIDTH(27), .WORDS(LINES)) request_memory (
        .clk, .read(looks), .read_address(place_of(next)), .read_data(requested),
        .write(clearing || request), .write_address(clearing ? cleared : place_of(request_line)),
        .write_data({!clearing, request_line}));

    always_ff @(posedge clk) begin
        checks <= looks;
        displaced <= request && place_of(next) == place_of(request_line);
        request_line <= next;
        if (looks) begin
            next <= next + 1;
            if (next - first == 26'(LINES)) first <= first + 1;
        end
        if (enter) begin
            limit <= enter_line + 26'(hw::ICACHE_PREFETCH_LINES + 1);
            if (enter_line < first || enter_line > next) {first, next} <= {enter_line, enter_line};
        end
        if (reset) {first, next, limit, checks} <= 0;
    end
endmodule
