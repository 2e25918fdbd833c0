/* Models that are compiled for one core of a device. */
#ifndef NPU_DEVICE_MODEL_H
#define NPU_DEVICE_MODEL_H

#include "compiler/graph/build.h"
#include "device/device.h"
#include "runtime/program.h"

struct gpnpu_device_model {
    npu_counted counted;
    gpnpu_device *device;
    gpnpu_model *opened; /* or else it was built */
    gpnpu_program program;
};

/* Adds a graph's inputs, nodes and outputs, and gives its name. */
typedef const char *npu_graph_recipe(npu_graph *graph, const void *arguments);

/* The model of that graph, from the device's cache if it is there. The scope's arena keeps it. */
gpnpu_device_model *npu_built_model(npu_scope *scope, gpnpu_device *device,
                                    npu_graph_recipe *recipe, const void *arguments);

#endif
