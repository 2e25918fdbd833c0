/* Device memory, and the link between it and the host. */
#ifndef NPU_DEVICE_MEMORY_H
#define NPU_DEVICE_MEMORY_H

#include "device/task.h"

/* The scope's arena keeps it. */
gpnpu_memory *npu_memory_new(npu_scope *scope, gpnpu_context *context, size_t size);

/* For one copy, in either direction. */
double npu_link_nanoseconds(const gpnpu_device *device, size_t bytes);

/* As gpnpu_memory_write, from its start. */
void npu_memory_write(npu_scope *scope, gpnpu_memory *memory, const void *data, size_t size,
                      gpnpu_device_stream *stream);

/* Throws unless the memory is of that context and has at least `bytes`. */
void npu_check_memory(npu_scope *scope, const gpnpu_context *context, const gpnpu_memory *memory,
                      uint64_t bytes, const char *what);

#endif
