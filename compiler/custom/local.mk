libnpu_la_SOURCES += compiler/custom/call.c compiler/custom/call.h
libnpu_la_SOURCES += compiler/custom/custom_ops.c compiler/custom/custom_ops.h
libnpu_la_SOURCES += compiler/custom/operator.c compiler/custom/operator.h
libnpu_la_SOURCES += compiler/custom/sizes.c compiler/custom/sizes.h
libnpu_la_SOURCES += compiler/custom/tiler.c compiler/custom/tiler.h
