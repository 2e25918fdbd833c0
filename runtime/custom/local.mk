libnpu_la_SOURCES += runtime/custom/custom_ops.c runtime/custom/custom_ops.h
libnpu_la_SOURCES += runtime/custom/tiler.c runtime/custom/tiler.h
