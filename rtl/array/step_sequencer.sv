// Takes a mac or requant through its steps, as the entries of the stream buffer land.
module step_sequencer (
    input logic clk, reset,

    input logic announced,  // the stream engine takes an instruction
    input types::operation_t next_operation,
    input types::layout_t next_layout,
    output logic ready, done,
    input logic issues,

    input logic entry_pushed,
    input types::entry_t new_entry,
    input types::beat_t landed,
    output logic entry_freed,

    // For the PEs, in the cycle after the step: they read the LRM, and the operand is broadcast.
    output types::step_t step,
    output types::widening_t widening,
    output types::coverage_t coverage,
    // In the cycle after that, they compute.
    output types::step_t computing,
    output types::finish_t finish,
    output types::operation_t issued  // whose requantized results are being rounded
);
    // ---- The instruction

    types::operation_t operation;
    logic [3:0] lane_bits;
    logic by_column;
    logic [15:0] pitch;
    logic [31:0] items;
    logic [12:0] groups;
    logic waiting, loaded, started, finishes, loads, in_flight, plain, plain_before;
    logic [2:0] product_kind;

    always_comb
        case (operation.lrm_type)
            dtype::F32: product_kind = types::STEP_SINGLE;
            dtype::F16, dtype::BF16: product_kind = types::STEP_HALVES;
            dtype::I16, dtype::U16: product_kind = types::STEP_SHORTS;
            default: product_kind = types::STEP_BYTES;
        endcase

    assign plain = !operation.requant && !operation.scale_table && product_kind <= types::STEP_SHORTS;
    assign loads = waiting && (!loaded || finishes);
    assign ready = loaded && !started && (!in_flight || (plain && plain_before));
    assign done = !started && !in_flight;

    always_ff @(posedge clk) begin
        waiting <= announced || (waiting && !loads);
        loaded <= loads || (loaded && !finishes);
        started <= (started || issues) && !finishes;
        if (issues) {issued, plain_before} <= {operation, plain};
        if (loads) begin
            operation <= next_operation;
            {lane_bits, by_column} <= {next_layout.lane_bits, next_layout.by_column};
            {pitch, items} <= {next_layout.pitch[15:0], next_layout.items};
            groups <= next_layout.groups[12:0];
        end
        if (reset) {waiting, loaded, started} <= 0;
    end

    // ---- The entry, and the place in its loops

    types::entry_t entry;
    logic [2:0] entries_landed;
    logic [1:0] entry_number;
    logic [7:0] element, elements_left, width;
    logic [5:0] column, item, window;
    logic [31:0] items_left;
    logic scaling, steps, last_window, last_item, last_column, last_elements, ends_round, scales;

    fifo #(.WIDTH($bits(entry)), .DEPTH(hw::STREAM_ENTRIES)) entries (
        .clk, .reset, .push(entry_pushed), .in(new_entry), .pop(entry_freed), .head(entry), .count());

    assign width = product_kind == types::STEP_BYTES ? 8'(hw::MACS_PER_PE)
                 : product_kind == types::STEP_SINGLE ? 1 : 8'(hw::HALF_WIDTH);
    assign elements_left = entry.elements - element;
    assign items_left = items - (32'(item) << lane_bits);
    assign last_window = 7'(window) + 7'd1 == operation.windows;
    assign last_item = items_left <= 1 << lane_bits || groups == 0;
    assign last_column = 7'(column) + 7'd1 == entry.columns;
    assign last_elements = elements_left <= width;
    assign scales = operation.scale_table && !operation.requant;
    assign ends_round = steps && last_window && last_item && last_column;
    assign entry_freed = ends_round && last_elements && (scaling || !scales || !entry.ends_block);
    assign finishes = entry_freed && entry.last;

    always_ff @(posedge clk) begin
        if (steps) window <= last_window ? 0 : window + 1;
        if (steps && last_window) item <= last_item ? 0 : item + 1;
        if (steps && last_window && last_item) column <= last_column ? 0 : column + 1;
        if (ends_round && last_elements) scaling <= 1;
        if (ends_round && !last_elements) element <= element + width;
        if (entry_freed) {scaling, element, entry_number} <= {9'd0, entry_number + 2'd1};
        entries_landed <= entries_landed - 3'(entry_freed) +
                          3'(landed.valid && landed.target == types::TO_PIECE);
        if (reset) {window, item, column, scaling, element, entry_number, entries_landed} <= 0;
    end

    // ---- The step. A scaled mac keeps the part for sum i in accumulator 32 + i.

    logic [2:0] kind, size_shift;
    logic [5:0] in_item, total, sum;
    logic [16:0] position;
    logic [15:0] lrm_address;
    logic clear, blocked;

    assign kind = operation.requant ? types::STEP_REQUANT : scaling ? types::STEP_SCALE : product_kind;
    assign size_shift = dtype::bit_shift(operation.lrm_type) - 3;
    assign in_item = window * operation.columns[5:0] + entry.column[5:0] + column;
    assign total = item * operation.windows[5:0] * operation.columns[5:0] + in_item;
    assign sum = total | {scales && !scaling, 5'd0};
    assign position = entry.position + 17'(element);
    assign lrm_address = operation.lrm_address + 16'(item) * pitch +
        (operation.requant ? 16'(in_item) << size_shift
                           : 16'(window) * operation.window_pitch + (position[15:0] << size_shift));
    assign clear = scaling ? operation.clear && entry.position < operation.block
                 : scales ? entry.starts_block && element == 0 : operation.clear && position == 0;
    assign steps = (started || issues) && entries_landed != 0 && !blocked;

    step_scoreboard scoreboard (
        .clk, .reset, .kind, .sum, .clear, .lrm_address, .blocked, .steps, .in_flight, .finish);

    always_ff @(posedge clk) begin
        step <= {steps && !reset, kind, clear, operation.float_sums, sum, lrm_address,
                 operation.lrm_type, operation.lrm_zero,
                 last_elements ? elements_left[5:0] : width[5:0]};
        widening <= {steps && item == 0 && window == 0, entry_number, column[3:0], element,
                     operation.stream_type, operation.scale_type, operation.main_table,
                     operation.zero_table, operation.scale_table, operation.stream_zero,
                     operation.scale};
        coverage <= {lane_bits, by_column, place::saturated(items_left), groups};
        computing <= step;
    end
endmodule
