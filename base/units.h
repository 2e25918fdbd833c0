/* Quantities as people type them. */
#ifndef NPU_BASE_UNITS_H
#define NPU_BASE_UNITS_H

#include "base/text.h"

/* The comment gives the unit of the value, then that of a bare number where it differs. */
typedef enum {
    NPU_QUANTITY_COUNT,
    NPU_QUANTITY_CYCLES,
    NPU_QUANTITY_SMALL_SIZE,  /* bytes; kB */
    NPU_QUANTITY_LARGE_SIZE,  /* bytes; MB */
    NPU_QUANTITY_BANDWIDTH,   /* 1e9 bytes a second */
    NPU_QUANTITY_TIME,        /* ns */
    NPU_QUANTITY_FREQUENCY,   /* GHz */
    NPU_QUANTITY_LENGTH,      /* nm */
    NPU_QUANTITY_VOLTAGE,     /* V */
    NPU_QUANTITY_TEMPERATURE, /* degrees Celsius */
    NPU_QUANTITY_DURATION,    /* ms */
    NPU_QUANTITY_POWER,       /* mW */
    NPU_QUANTITY_ENERGY,      /* mJ */
    NPU_QUANTITY_AREA,        /* mm2 */
    NPU_QUANTITY_FRAME_RATE,  /* frames a second */
    NPU_QUANTITY_FRACTION,    /* of 1 */
    NPU_QUANTITY_SWITCH       /* 1 for on, 0 for off */
} npu_quantity;

/* Sizes are binary and bandwidths decimal. A unit that says bits is refused. The message does not
 * say what was being set. */
npu_status npu_quantity_parse(double *value, npu_quantity quantity, const char *text,
                              npu_error *err);

/* With its unit, in a form that reads back exactly: "16MB", "25.6GBps". */
npu_phrase npu_quantity_text(npu_quantity quantity, double value);

/* The unit of a bare number; "" for a count. */
const char *npu_quantity_bare_unit(npu_quantity quantity);

/* Rounded, for people: "11.2 MB". */
npu_phrase npu_bytes_text(double bytes);

#endif
