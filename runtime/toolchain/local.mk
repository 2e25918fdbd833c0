libnpu_la_SOURCES += runtime/toolchain/device_files.c runtime/toolchain/device_files.h
libnpu_la_SOURCES += runtime/toolchain/objdump.c
libnpu_la_SOURCES += runtime/toolchain/tools.c
libnpu_la_SOURCES += runtime/toolchain/process.c runtime/toolchain/process.h
libnpu_la_SOURCES += runtime/toolchain/toolchain.c runtime/toolchain/toolchain.h
libnpu_la_SOURCES += runtime/toolchain/files.c runtime/toolchain/files.h
libnpu_la_SOURCES += runtime/toolchain/llvm_text.c runtime/toolchain/llvm_text.h
libnpu_la_SOURCES += runtime/toolchain/opencl_ir.c runtime/toolchain/opencl_ir.h
