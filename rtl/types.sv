// What passes between the units. The large structures are made of whole 32-bit words, which
// simulates faster.
package types;
    // ---- The control core

    // Registers are numbered as one file: x0 to x31, then f0 to f31. An absent one is x0.
    typedef struct packed {
        logic [7:0] op;
        logic [3:0] unit;  // its class in the instruction table
        logic lane;
        logic stores;
        logic has_immediate;
        logic [5:0] rd, rs1, rs2, rs3, rs4;
        logic [2:0] scalar;  // the sources that are the control core's
        logic [4:0] predicate;
        logic negate;
        logic [2:0] rounding;
        logic [4:0] literal;  // of a CSR instruction
        logic [31:0] immediate;
    } instruction_t;

    localparam logic [2:0] FAULT_ILLEGAL = 1, FAULT_BREAK = 2, FAULT_LAUNCH = 3, FAULT_TRAP = 4,
        FAULT_CALL = 5;

    typedef struct packed {
        logic valid, write;
        logic [2:0] bytes;
        logic [31:0] address, data;
    } access_t;

    // ---- Descriptors

    localparam int DIMS = 8, GUARDS = 6;

    // An instruction that waits for the descriptor unit, with the array's state as it issued.
    typedef struct packed {
        logic [7:0] op;
        logic cached;
        logic [31:0] descriptor, second, third, fourth;
        logic [31:0] lane_start, group_start, scales;
    } job_t;

    // Dimension 0, in the low bits, is the fastest.
    typedef struct packed {
        logic [31:0] rank;
        logic [4*DIMS-1:0] guards;  // 0, or 1 + the guard that each moves
        logic [32*DIMS-1:0] counts, strides, steps;
        logic [32*DIMS-1:0] starts;  // the tile's start, as an index in each
    } space_t;

    // A pattern, apart from its spaces.
    typedef struct packed {
        logic [1:0] element_shift;  // log2 of element_bytes
        logic [3:0] lane_bits;
        logic by_column;
        logic [2:0] guard_count;
        logic [21:0] pitch;
        logic [31:0] items, groups;  // that are active
        logic [31:0] base;
        logic [31:0] pad;  // repeated to fill the word
        logic [31:0] index_limit, index_stride;
        logic [32*GUARDS-1:0] origins, limits;
    } layout_t;

    // For a stream or table, `lanes` is the column space and `inner` the depth space.
    typedef struct packed {
        layout_t layout;
        space_t lanes, groups, inner;
    } pattern_t;

    typedef struct packed {
        logic drain, indexed;
        logic [13:0] spare;
        logic [15:0] index_address;
        logic [31:0] lrm_address;
    } flow_t;

    // The fields of a `mac` or `requant`.
    typedef struct packed {
        logic requant, serial, clear, float_sums;
        logic main_table, zero_table, scale_table;
        logic [4:0] lrm_type, stream_type, scale_type;  // a result has lrm_type
        logic [6:0] windows, columns;
        logic [15:0] lrm_address, window_pitch;
        logic [16:0] depth, block;
        logic [16:0] lrm_zero, stream_zero;  // out_zero is lrm_zero
        logic [31:0] scale, least, most;
    } operation_t;

    // Dimension 0 is the fastest.
    typedef struct packed {
        logic [2:0] joined;  // the dimensions that continue a burst
        logic [28:0] run_bytes;
        logic [31:0] burst_bytes;
        logic [95:0] counts, external_strides, ocm_strides;
        logic [63:0] external_address;
        logic [31:0] ocm_address;
    } transfer_t;

    // ---- Addresses

    // Which PEs take part: those below both counts.
    typedef struct packed {
        logic [3:0] lane_bits;
        logic by_column;
        logic [12:0] lanes, groups;
    } coverage_t;

    // One dimension's part in every PE's address.
    typedef struct packed {
        logic valid, first, last;
        logic starts_space, of_groups;
        logic [12:0] count, room;  // room: indices from the first PE's to the end; both saturate
        logic [3:0] guard;
        logic [27:0] stride, offset;  // offset and coordinate: those of the first PE's index
        logic [31:0] step, coordinate;
    } locate_t;

    // What the walker adds to every PE's item.
    typedef struct packed {
        logic [13:0] spare;
        logic indexed, silent;
        logic [1:0] element_shift;
        logic [3:0] guard_count;
        logic [3:0] run_guard;  // 0, or 1 + the guard that moves along the piece
        logic [5:0] bytes;
        logic [31:0] offset, index_limit, index_stride;
        logic [32*GUARDS-1:0] coordinates, limits;
    } piece_t;

    // A PE's part in one cycle of a beat. Bytes [first, last) of its piece exist.
    typedef struct packed {
        logic [3:0] ways;  // that the banks serve
        logic [4:0] spare;
        logic active;
        logic [5:0] first, last;
        logic [9:0] address;  // its low bits
    } ticket_t;

    localparam logic [2:0] TO_LRM = 0, FROM_LRM = 1, TO_PIECE = 2, TO_ZERO = 3, TO_SCALE = 4;

    // What all PEs' parts have in common.
    typedef struct packed {
        logic valid, closes, ends_flow;
        logic [2:0] target;
        logic [1:0] entry;
        logic [5:0] bytes;
        logic [15:0] lrm_address;
        logic [31:0] pad;
    } beat_t;

    // The LRM's flow port.
    typedef struct packed {
        logic read, write;
        logic index, ends_piece;
        logic [2:0] word, bytes;
        logic [15:0] address;
    } move_t;

    // ---- mac and requant

    // What an entry of the stream buffer holds.
    typedef struct packed {
        logic last, starts_block, ends_block;
        logic [6:0] column, columns;
        logic [16:0] position;  // of the first element, in the depth
        logic [7:0] elements;
    } entry_t;

    localparam logic [2:0] STEP_BYTES = 0, STEP_SHORTS = 1, STEP_SINGLE = 2, STEP_HALVES = 3,
        STEP_SCALE = 4, STEP_REQUANT = 5;

    typedef struct packed {
        logic valid;
        logic [2:0] kind;
        logic clear, float_sums;
        logic [5:0] sum;
        logic [15:0] lrm_address;
        logic [4:0] lrm_type;
        logic [16:0] lrm_zero;
        logic [5:0] elements;
    } step_t;

    // How a lane makes a step's operand of its entry, for the whole group.
    typedef struct packed {
        logic valid;
        logic [1:0] entry;
        logic [3:0] lane;
        logic [7:0] element;
        logic [4:0] stream_type, scale_type;
        logic main_table, zero_table, scale_table;
        logic [16:0] zero;
        logic [31:0] scale;
    } widening_t;

    // The pipelines that are busy, and the results that leave them.
    typedef struct packed {
        logic integers_busy, single_busy, halves_busy, requant_busy;
        logic integers, single, halves, requant;
        logic integers_clear;
        logic [5:0] integers_sum, single_sum, halves_sum;
        logic [15:0] requant_address;
    } finish_t;

    // ---- Lane instructions

    localparam logic [3:0] LANE_IDLE = 0, LANE_INTEGER = 1, LANE_MULTIPLY = 2, LANE_FLOAT = 3,
        LANE_SLOW = 4, LANE_LOAD = 5, LANE_STORE = 6, LANE_TO_LINK = 7, LANE_HOP = 8,
        LANE_SPREAD = 9, LANE_FROM_LINK = 10;
    localparam logic [1:0] NORTH = 0, SOUTH = 1, EAST = 2, WEST = 3;

    typedef struct packed {
        logic [3:0] action;
        logic [7:0] op;
        logic combines;  // a reduction's level: the operands and the result are the link's
        logic [1:0] side;
        logic [11:0] block;  // the bits of a PE's number that vary within its block
        logic has_immediate, negate;
        logic [2:0] scalar, rounding;
        logic [4:0] predicate;
        logic [5:0] rd, rs1, rs2, rs3;
        logic [31:0] first, second, third, immediate, zero_point;
    } lane_t;

    typedef struct packed {
        logic multiply_busy, float_busy, load_busy;
        logic multiply, floats, combined, load, shift, slow;
        logic [5:0] multiply_rd, float_rd, load_rd, shift_rd;
        logic [7:0] load_op;  // of the load whose data leaves the LRM
        logic [1:0] shift_side;
    } retire_t;
endpackage
