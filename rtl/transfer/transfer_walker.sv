// Steps through queued DMA transfers: by segments, or with BURSTS by whole bursts.
module transfer_walker #(
    parameter bit BURSTS = 0
) (
    input logic clk, reset,
    input logic push,
    input types::transfer_t new_transfer,

    output logic valid,
    output logic [63:0] external_address,
    output logic [27:0] ocm_address,
    output logic [31:0] bytes,
    output logic ends_row, ends_burst, ends_transfer,
    input logic advance
);
    types::transfer_t transfer;

    work_queue #(.WIDTH($bits(transfer)), .DEPTH(hw::DMA_QUEUE)) queue (
        .clk, .reset, .push, .in(new_transfer), .may_load(1'b1), .finish(advance && ends_transfer),
        .valid, .current(transfer));

    // For each dimension: the index, and how far that has moved both addresses.
    logic [95:0] indices, ocm_offsets, next_ocm_offsets;
    logic [191:0] external_offsets;
    logic [3:0] carries;  // into each dimension
    logic [31:0] done, run_left, row_left, next_ocm_address;

    assign external_address = transfer.external_address + 64'(done) + external_offsets[63:0] +
                              external_offsets[127:64] + external_offsets[191:128];
    assign ocm_address = 28'(transfer.ocm_address + done + ocm_offsets[31:0] + ocm_offsets[63:32] +
                             ocm_offsets[95:64]);
    assign run_left = 32'(transfer.run_bytes) - done;
    assign row_left = hw::ROW_BYTES - 32'(ocm_address[hw::ROW_SHIFT-1:0]);
    assign bytes = BURSTS ? transfer.burst_bytes : run_left < row_left ? run_left : row_left;

    always_comb begin
        carries = 4'(BURSTS || run_left <= row_left);
        ends_burst = carries[0];
        next_ocm_address = transfer.ocm_address;
        for (int d = 0; d < 3; d++) begin
            carries[d+1] = carries[d] && ((BURSTS && transfer.joined[d]) ||
                                          indices[32*d+:32] + 1 == transfer.counts[32*d+:32]);
            if (transfer.joined[d]) ends_burst = carries[d+1];
            next_ocm_offsets[32*d+:32] = carries[d+1] ? 0 : ocm_offsets[32*d+:32] +
                                         (carries[d] ? transfer.ocm_strides[32*d+:32] : 0);
            next_ocm_address = next_ocm_address + next_ocm_offsets[32*d+:32];
        end
    end

    assign ends_transfer = carries[3];
    assign ends_row = !carries[0] || ends_transfer ||
                      next_ocm_address[27:hw::ROW_SHIFT] != ocm_address[27:hw::ROW_SHIFT];

    always_ff @(posedge clk)
        if (reset) {done, indices, ocm_offsets, external_offsets} <= 0;
        else if (advance) begin
            done <= carries[0] ? 0 : done + bytes;
            ocm_offsets <= next_ocm_offsets;
            for (int d = 0; d < 3; d++)
                if (carries[d+1]) {indices[32*d+:32], external_offsets[64*d+:64]} <= 0;
                else if (carries[d]) begin
                    indices[32*d+:32] <= indices[32*d+:32] + 1;
                    external_offsets[64*d+:64] <=
                        external_offsets[64*d+:64] + 64'(transfer.external_strides[32*d+:32]);
                end
        end
endmodule
