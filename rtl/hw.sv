// The core's parameters, with the meanings that docs/hardware.md gives them. Set one with
// -DNAME=value. The defaults are the smallest array with the product's other values.
`ifndef ARRAY_SIZE
`define ARRAY_SIZE 4
`endif
`ifndef MACS_PER_PE
`define MACS_PER_PE 16
`endif
`ifndef LRM_BYTES
`define LRM_BYTES 4096
`endif
`ifndef OCM_BYTES
`define OCM_BYTES 16777216
`endif
`ifndef ICACHE_BYTES
`define ICACHE_BYTES 262144
`endif
`ifndef ICACHE_PREFETCH_LINES
`define ICACHE_PREFETCH_LINES 16
`endif
`ifndef PIPELINE_STAGES
`define PIPELINE_STAGES 7
`endif
`ifndef BRANCH_PENALTY
`define BRANCH_PENALTY 3
`endif
`ifndef LOAD_LATENCY
`define LOAD_LATENCY 2
`endif
`ifndef OCM_LATENCY
`define OCM_LATENCY 8
`endif
`ifndef MULTIPLY_LATENCY
`define MULTIPLY_LATENCY 3
`endif
`ifndef DIVIDE_LATENCY
`define DIVIDE_LATENCY 16
`endif
`ifndef FLOAT_LATENCY
`define FLOAT_LATENCY 3
`endif
`ifndef PE_DIVIDE_CYCLES
`define PE_DIVIDE_CYCLES 8
`endif
`ifndef PE_SPECIAL_CYCLES
`define PE_SPECIAL_CYCLES 4
`endif

package hw;
    localparam int ARRAY_SIZE = `ARRAY_SIZE;
    localparam int MACS_PER_PE = `MACS_PER_PE;
    localparam int LRM_BYTES = `LRM_BYTES;
    localparam int OCM_BYTES = `OCM_BYTES;
    localparam int ICACHE_BYTES = `ICACHE_BYTES;
    localparam int ICACHE_PREFETCH_LINES = `ICACHE_PREFETCH_LINES;
    localparam int PIPELINE_STAGES = `PIPELINE_STAGES;
    localparam int BRANCH_PENALTY = `BRANCH_PENALTY;
    localparam int LOAD_LATENCY = `LOAD_LATENCY;
    localparam int OCM_LATENCY = `OCM_LATENCY;
    localparam int MULTIPLY_LATENCY = `MULTIPLY_LATENCY;
    localparam int DIVIDE_LATENCY = `DIVIDE_LATENCY;
    localparam int FLOAT_LATENCY = `FLOAT_LATENCY;
    localparam int PE_DIVIDE_CYCLES = `PE_DIVIDE_CYCLES;
    localparam int PE_SPECIAL_CYCLES = `PE_SPECIAL_CYCLES;

    localparam int PES = ARRAY_SIZE * ARRAY_SIZE;
    localparam int SIDE_BITS = $clog2(ARRAY_SIZE);
    localparam int PE_BITS = 2 * SIDE_BITS;
    localparam int ACCUMULATORS = 64;
    localparam int HALF_WIDTH = MACS_PER_PE / 2;  // 16-bit elements in a step

    // The OCM has a bank for each PE along a side. A row is a 16-byte line of each.
    localparam int BANKS = ARRAY_SIZE;
    localparam int ROW_BYTES = 16 * BANKS;
    localparam int ROW_BITS = 8 * ROW_BYTES;
    localparam int ROW_SHIFT = $clog2(ROW_BYTES);
    localparam int ROWS = (OCM_BYTES + ROW_BYTES - 1) / ROW_BYTES;

    // A piece at any alignment lies within WAYS lines. A PE keeps line x in way x mod WAYS.
    localparam int PIECE_BYTES = MACS_PER_PE > 16 ? MACS_PER_PE : 16;
    localparam int PIECE_BITS = 8 * PIECE_BYTES;
    localparam int WAYS = PIECE_BYTES / 8;

    // A step's widened stream has 10 bits for an 8-bit element, and 20 for a 16-bit one.
    localparam int OPERAND_BITS = (10 * MACS_PER_PE + 31) / 32 * 32;

    localparam int DESCRIPTOR_CACHE_BYTES = ICACHE_BYTES > 16384 ? ICACHE_BYTES / 4 : 4096;
    localparam int DESCRIPTOR_QUEUE = 8;
    localparam int FLOW_QUEUE = 16;
    localparam int DMA_QUEUE = 64;
    localparam int STREAM_ENTRIES = 4;
    localparam int FETCHING_LANE_BITS = 4;  // at most 16 lanes of a group fetch its stream
    localparam int PORT_LINES = ROW_BYTES / 64;  // that external memory can deliver in a cycle
endpackage
