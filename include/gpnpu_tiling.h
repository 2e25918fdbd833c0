/* The ABI of a host tiling function, which plans a control-core kernel for some tensors and
 * hardware. Its shared library needs this header, and need not link libgpnpu.
 *
 * Later versions only add members at the end of the request and the result. */
#ifndef GPNPU_TILING_H
#define GPNPU_TILING_H

#include <gpnpu.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { GPNPU_TILING_VERSION = 1, GPNPU_TILING_MAX_BYTES = 65536 };

typedef struct {
    gpnpu_tensor tensor; /* its data may be NULL */
    const char *format;  /* a label of the layout; "ND" for plain row-major */
} gpnpu_tiling_tensor;

/* A number is in decimal, and a list has commas between its items. */
typedef struct {
    const char *name, *value;
} gpnpu_attribute;

/* All that a kernel may depend on, so that its trace holds for any bandwidth and clock. */
typedef struct {
    uint32_t array_size, macs_per_pe, lrm_bytes, ocm_bytes, num_cores;
} gpnpu_tiling_hardware;

typedef struct {
    uint32_t version; /* GPNPU_TILING_VERSION, as the caller knows it */
    const char *op_type;
    const gpnpu_tiling_tensor *inputs, *outputs;
    size_t input_count, output_count;
    const gpnpu_attribute *attributes;
    size_t attribute_count;
    gpnpu_tiling_hardware hardware;
} gpnpu_tiling_request;

/* It starts zeroed. */
typedef struct {
    uint32_t block_count; /* at least 1 */
    uint64_t workspace_bytes;
    size_t data_bytes;
    unsigned char data[GPNPU_TILING_MAX_BYTES]; /* for the device: 32-bit and little-endian */
    char message[512];                          /* why it failed */
} gpnpu_tiling_result;

/* The library defines this, and returns 0 for success. It runs in gpnpu's process, in the C locale,
 * perhaps on several threads at once. */
GPNPU_API int gpnpu_tiling(const gpnpu_tiling_request *request, gpnpu_tiling_result *result);

/* libgpnpu defines this. It loads the library at `path` and calls its function, with `hw` in place
 * of the request's hardware. */
GPNPU_API gpnpu_status gpnpu_tiling_call(gpnpu_tiling_result *result, const char *path,
                                         const gpnpu_tiling_request *request, const gpnpu_hw *hw,
                                         gpnpu_error *err);

#ifdef __cplusplus
}
#endif

#endif
