/* Rows of options that commands share in different combinations. */
#ifndef CLI_MODEL_OPTIONS_H
#define CLI_MODEL_OPTIONS_H

// clang-format off
#define CLI_PORT_OPTIONS                                                                           \
    {"input", 'i', "[NAME=]FILE", "An input: .npy, .pb, .bin, PNG or JPEG",                        \
     CLI_FOR_COMMAND, "*.npy *.pb *.bin *.raw *.png *.jpg *.jpeg"},                                \
    {"shape", 0, "[NAME=]DIMS", "An input's shape, or one named dimension's size",                 \
     CLI_FOR_COMMAND},                                                                             \
    {"batch-size", 0, "N", "The size of a symbolic batch; default 1", CLI_FOR_LIBRARY},            \
    {"max-size", 0, "[NODE=]N", "Bound a size that depends on data", CLI_FOR_LIBRARY},             \
    {"io-to-ignore", 0, "PATTERN,...", "Drop those ports and what only they need", CLI_FOR_LIBRARY}

#define CLI_CUSTOM_OPTIONS                                                                         \
    {"custom-ops", 0, "FILE.json", "Bind nodes to your own kernels", CLI_FOR_LIBRARY},             \
    {"ccl-op-nodes", 0, "NODE[=OP],...", "Run those nodes as custom ops", CLI_FOR_LIBRARY}

#define CLI_CONVERSION_OPTIONS                                                                     \
    {"random-weights", 0, NULL, "Make up weights whose file is absent", CLI_FOR_LIBRARY},          \
    {"seed", 0, "N", "For random inputs and weights; default 0", CLI_FOR_LIBRARY},                 \
    {"precision", 0, "TYPE", "int8, fp16, fp32, w8a8, w8a16, w4a8 or w4a16",                       \
     CLI_FOR_LIBRARY, "int8 fp16 fp32 w8a8 w8a16 w4a8 w4a16"},                                     \
    {"weight-block", 0, "N", "Weights that share a scale; 32 for 4 bits", CLI_FOR_LIBRARY},        \
    {"kv-precision", 0, "TYPE", "The type of a decoder's cache: int8, fp16, fp32",                 \
     CLI_FOR_LIBRARY, "int8 fp16 fp32"},                                                           \
    {"quantized-io", 0, NULL, "The device takes and gives codes, not floats", CLI_FOR_LIBRARY},    \
    {"calibration", 0, "[NAME=]PATH", "A file or folder of inputs, for int8 ranges",               \
     CLI_FOR_LIBRARY},                                                                             \
    {"calibration-method", 0, "NAME", "minmax (default) or percentile[:99.99]",                    \
     CLI_FOR_LIBRARY, "minmax percentile"},                                                        \
    {"trange-file", 0, "FILE.json", "Read int8 ranges from a file", CLI_FOR_LIBRARY},              \
    {"directives", 0, "FILE.json", "Precision, fusion, tiles, placement by node",                  \
     CLI_FOR_LIBRARY}

#define CLI_IMAGE_OPTIONS                                                                          \
    {"image-resize", 0, "HOW", "stretch (default), crop[:0.875], pad or none",                     \
     CLI_FOR_INPUTS, "stretch crop pad none"},                                                     \
    {"image-filter", 0, "NAME", "bilinear (the default), bicubic or nearest",                      \
     CLI_FOR_INPUTS, "bilinear bicubic nearest"},                                                  \
    {"image-layout", 0, "NAME", "nchw or nhwc; default by the input's shape",                      \
     CLI_FOR_INPUTS, "nchw nhwc"},                                                                 \
    {"image-channels", 0, "ORDER", "rgb (the default) or bgr", CLI_FOR_INPUTS, "rgb bgr"},         \
    {"image-scale", 0, "X[,Y,Z]", "Multiply pixels; default 1/255 for floats", CLI_FOR_INPUTS},    \
    {"image-mean", 0, "X[,Y,Z]", "Then subtract this", CLI_FOR_INPUTS},                            \
    {"image-std", 0, "X[,Y,Z]", "Then divide by this", CLI_FOR_INPUTS}
// clang-format on

#endif
