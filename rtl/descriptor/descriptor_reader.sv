// Copies a descriptor's lines into a buffer, one a cycle, and shows its words from any position.
module descriptor_reader (
    input logic clk, reset,
    input logic begins, cached,
    input logic [31:0] address,
    output logic reading,
    input logic [8:0] position,
    output logic [287:0] words,
    output logic settled,

    output logic near_valid,
    output logic [25:0] near_line,
    input logic [511:0] near_data,

    output logic request,
    output logic [25:0] request_line,
    input logic fill,
    input logic [25:0] fill_line,
    input logic [511:0] fill_data
);
    localparam int LINES = 17;  // 256 words, at any alignment

    logic [511:0] buffer[LINES];
    logic [25:0] line;
    logic [4:0] copied;
    logic [8:0] known_length, length, last_word, first_word;
    logic [1:0] hits;
    logic [1023:0] cache_data;
    logic [511:0] data;
    logic arrives;

    assign near_valid = reading && !cached;
    assign near_line = line;
    assign data = cached ? cache_data[511:0] : near_data;
    assign arrives = reading && (!cached || hits[0]);
    assign length = copied == 0 ? data[32*address[5:2]+16+:9] : known_length;
    assign last_word = 9'(address[5:2]) + length - 1;

    line_cache #(.BYTES(hw::DESCRIPTOR_CACHE_BYTES)) cache (
        .clk, .reset, .settled, .read(cached && (begins || reading)),
        .read_line(begins ? address[31:6] : line + 26'(hits[0])), .hits, .data(cache_data),
        .enter(reading && cached), .enter_line(line), .request, .request_line, .fill, .fill_line,
        .fill_data);

    always_ff @(posedge clk) begin
        if (begins) {reading, line, copied} <= {1'b1, address[31:6], 5'd0};
        if (arrives) begin
            buffer[copied] <= data;
            known_length <= length;
            line <= line + 1;
            copied <= copied + 1;
            reading <= copied < last_word[8:4] && copied < 5'(LINES - 1);
        end
        if (reset) reading <= 0;
    end

    assign first_word = 9'(address[5:2]) + position;
    assign words = 288'({buffer[first_word[8:4]+5'd1], buffer[first_word[8:4]]} >>
                        32 * first_word[3:0]);
endmodule
