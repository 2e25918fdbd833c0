libnpu_la_SOURCES += runtime/toolchain/device_files.c runtime/toolchain/device_files.h
libnpu_la_SOURCES += runtime/toolchain/objdump.c
libnpu_la_SOURCES += runtime/toolchain/tools.c
libnpu_la_SOURCES += runtime/toolchain/process.c runtime/toolchain/process.h
libnpu_la_SOURCES += runtime/toolchain/toolchain.c runtime/toolchain/toolchain.h
