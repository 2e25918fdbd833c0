/* Labels for different things of one name, such as a/model.onnx and b/model.onnx. */
#ifndef NPU_PROF_REPORT_NAMESAKES_H
#define NPU_PROF_REPORT_NAMESAKES_H

#include "prof/record/record.h"

/* The records in the same order. Where other contents at another path share a model's name, they
 * are copies whose `model` is the path, less the folders that those models have in common. */
const npu_record **npu_name_models_apart(npu_scope *scope, const npu_record *const *records,
                                         size_t count);

/* The same for custom DRAM devices, whose `dram` gains enough of their parameters to tell them
 * apart: "custom trcd=32". */
const npu_record **npu_name_devices_apart(npu_scope *scope, const npu_record *const *records,
                                          size_t count);

#endif
