/* Sorts a word of each lane. */
#ifndef NPU_SIM_LOCKSTEP_SORT_H
#define NPU_SIM_LOCKSTEP_SORT_H

#include <stdint.h>

/* Returns `items` or `spare`, whichever has them in order. */
uint32_t *npu_sort_words(uint32_t *items, uint32_t *spare, uint32_t count);

#endif
