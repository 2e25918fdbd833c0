// Steps through an inner space, a piece at a time. After the last piece it is at the first again.
module walker (
    input logic clk, reset,
    input logic valid,
    input types::layout_t layout,
    input types::space_t space,
    input logic [5:0] most,  // bytes of a piece
    input logic advance,
    output types::piece_t piece,
    output logic last
);
    // For each dimension: the index, and how far that has moved the address and its guard.
    logic [32*types::DIMS-1:0] indices, offsets, moves;
    logic [31:0] offset, left;
    logic [32*types::GUARDS-1:0] coordinates;
    logic [types::DIMS:0] carries;  // into each dimension
    logic [5:0] most_elements, elements, bytes;
    logic is_run;

    assign is_run = space.rank != 0 && space.strides[31:0] == 1 << layout.element_shift &&
                    (space.guards[3:0] == 0 || space.steps[31:0] == 1);
    assign left = space.counts[31:0] - indices[31:0];
    assign most_elements = most >> layout.element_shift;
    assign elements = !is_run ? 1 : left < 32'(most_elements) ? left[5:0] : most_elements;
    assign bytes = elements << layout.element_shift;
    assign last = carries[types::DIMS];

    always_comb begin
        offset = layout.base;
        coordinates = layout.origins;
        carries = {(types::DIMS + 1){1'b1}};
        if (valid)
            for (int d = 0; d < types::DIMS; d++) begin
                carries[d+1] = carries[d];
                if (d < space.rank) begin
                    offset = offset + offsets[32*d+:32];
                    for (int g = 0; g < types::GUARDS; g++)
                        if (space.guards[4*d+:4] == 4'(g + 1))
                            coordinates[32*g+:32] = coordinates[32*g+:32] + moves[32*d+:32];
                    if (indices[32*d+:32] + (d == 0 ? 32'(elements) : 1) != space.counts[32*d+:32])
                        carries[d+1] = 0;
                end
            end
    end

    assign piece = {16'd0, layout.element_shift, 4'(layout.guard_count),
                    is_run ? space.guards[3:0] : 4'd0, bytes, offset, layout.index_limit,
                    layout.index_stride, coordinates, layout.limits};

    always_ff @(posedge clk)
        if (reset) {indices, offsets, moves} <= 0;
        else if (advance)
            for (int d = 0; d < types::DIMS; d++)
                if (carries[d+1]) {indices[32*d+:32], offsets[32*d+:32], moves[32*d+:32]} <= 0;
                else if (d == 0 && is_run) begin
                    indices[31:0] <= indices[31:0] + 32'(elements);
                    offsets[31:0] <= offsets[31:0] + 32'(bytes);
                    moves[31:0] <= moves[31:0] + 32'(elements);
                end else if (carries[d]) begin
                    indices[32*d+:32] <= indices[32*d+:32] + 1;
                    offsets[32*d+:32] <= offsets[32*d+:32] + space.strides[32*d+:32];
                    moves[32*d+:32] <= moves[32*d+:32] + space.steps[32*d+:32];
                end
endmodule
