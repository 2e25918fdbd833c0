/* How a contraction lies over the array. Rows go to the lanes of a group, with A in their LRMs.
 * Batches and blocks of columns go to groups, each of which has its own stream of B. */
#ifndef NPU_COMPILER_BACKEND_MAPPING_H
#define NPU_COMPILER_BACKEND_MAPPING_H

#include "compiler/backend/items.h"

/* With two, each `mac` would be decoded only once its fill was complete, with the array idle. */
enum { NPU_A_BUFFERS = 3 };

/* A contraction's dimensions, sorted by what the array does with them. */
typedef struct {
    const npu_kernel *kernel;
    const npu_structure *structure;
    npu_dims rows, groups, reduced, atom; /* the reduced ones count atoms */
    int64_t depth;                        /* of a whole sum, in elements */
    npu_dtype stream_type;
    bool is_scaled; /* an atom is then a block */
    int64_t accumulators;
    int column; /* the dimension of which a PE takes a block; -1 if there is none */
    int64_t column_count;
    /* If a group has only a few columns, in several dimensions, a PE takes all of them. These are
     * then those dimensions, and `column` is -1. */
    npu_dims whole_columns;
    /* A row dimension along which windows overlap, `strip_step` indices of the first reduced
     * dimension apart; -1 if there is none. */
    int strip;
    int64_t strip_step;
    int64_t width; /* of a MAC step */
    int64_t element_bytes, out_bytes;
    bool a_is_shared; /* by all groups */
    bool by_column;
    int64_t piece_bytes;     /* with `by_column`, what a beat of a fill brings to a PE */
    int64_t epilogue_length; /* lane instructions for a result; 0 without an epilogue */
    int64_t table_bytes;     /* at the start of every LRM, if the epilogue is a lookup */
} npu_array_contraction;

typedef struct {
    int lane_bits;
    int64_t repeat;  /* rows of a PE, each with its own copy of A */
    int64_t windows; /* or rows along the strip, which share one */
    int64_t columns;
    int64_t lrm_bytes; /* that it may use */
    /* The reduction is done in chunks: single indices of the reduced dimensions before `split`,
     * `split_size` of that one, and all of those after it. */
    int split;
    int64_t split_size, chunks, depth;
    int64_t item_bytes, result_bytes; /* in LRM, for each repeat */
    int64_t lane_points, group_points;
    int64_t row_tiles, group_tiles;
    bool swaps_rows; /* neighbouring lanes go along the last row dimension but one */
} npu_mapping;

void npu_contraction_start(npu_array_contraction *contraction, const npu_kernel *kernel,
                           const npu_structure *structure);

/* Works out the rest of a mapping from its first five fields. False if it does not fit the LRM. */
bool npu_mapping_complete(npu_mapping *mapping, const npu_array_contraction *contraction);

/* Whether A stays in the LRM from one tile of groups to the next. */
static inline bool npu_mapping_keeps_a(const npu_mapping *mapping,
                                       const npu_array_contraction *contraction)
{
    return mapping->chunks == 1 && contraction->a_is_shared;
}

void npu_mapping_fill(npu_flow *flow, const npu_mapping *mapping,
                      const npu_array_contraction *contraction, int64_t chunk);
/* The drain of the output, or the fill of an epilogue's input. */
void npu_mapping_results(npu_flow *flow, const npu_mapping *mapping,
                         const npu_array_contraction *contraction, int operand);
/* With an epilogue: the results of one row, and its inputs for them. What it takes from the
 * requantize is at the offset NPU_SUMS, which is that of the results unless those are narrower. */
enum { NPU_SUMS = NPU_IR_A };
npu_item_record npu_mapping_record(const npu_mapping *mapping,
                                   const npu_array_contraction *contraction);
/* The `mac` of one chunk. Returns its addresses, but for that in the LRM. */
npu_mac_addresses npu_mapping_mac(npu_mac_descriptor *mac, const npu_mapping *mapping,
                                  const npu_array_contraction *contraction, int64_t chunk);
/* An operand with one element for each column. */
void npu_mapping_table(npu_flow *flow, const npu_mapping *mapping,
                       const npu_array_contraction *contraction, const npu_operand *table);

#endif
