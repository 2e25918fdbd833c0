// Decodes a DMA descriptor: the header, and then a dimension in each cycle, fastest first.
module transfer_parser (
    input logic clk, reset,
    input logic begins,  // `words` start with the header
    input types::job_t job,
    output logic [8:0] position,
    input logic [287:0] words,
    output logic busy,
    output types::transfer_t transfer
);
    logic [8:0] end_word;  // of the dimensions that are left
    logic [1:0] rank;
    logic [2:0] joined;
    logic [31:0] run_bytes, burst_bytes, count, external_stride, ocm_stride;
    logic [95:0] counts, external_strides, ocm_strides;
    logic joining, joins;

    assign busy = end_word > 3;
    assign position = busy ? end_word - 3 : 0;
    assign {ocm_stride, external_stride, count} = words[95:0];
    assign joins = joining && external_stride == burst_bytes;
    assign transfer = {joined, run_bytes[28:0], burst_bytes, counts, external_strides, ocm_strides,
                       job.fourth, job.third, job.second};

    always_ff @(posedge clk) begin
        if (begins) begin
            end_word <= words[24:16];
            {run_bytes, burst_bytes} <= {2{words[63:32]}};
            counts <= {3{32'd1}};
            {rank, joined, joining} <= {2'd0, 3'd0, 1'b1};
        end else if (busy) begin
            end_word <= position;
            if (count != 1) begin
                joining <= joins;
                if (joins) burst_bytes <= burst_bytes * count;
                if (joins && rank == 0 && ocm_stride == run_bytes) run_bytes <= burst_bytes * count;
                else begin
                    rank <= rank + 1;
                    for (int d = 0; d < 3; d++)
                        if (rank == 2'(d)) begin
                            joined[d] <= joins;
                            counts[32*d+:32] <= count;
                            external_strides[32*d+:32] <= external_stride;
                            ocm_strides[32*d+:32] <= ocm_stride;
                        end
                end
            end
        end
        if (reset) end_word <= 0;
    end
endmodule
