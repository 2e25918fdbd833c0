libnpu_la_SOURCES += toolchain/device_files.c toolchain/device_files.h
libnpu_la_SOURCES += toolchain/files.c toolchain/files.h
libnpu_la_SOURCES += toolchain/llvm_text.c toolchain/llvm_text.h
libnpu_la_SOURCES += toolchain/objdump.c
libnpu_la_SOURCES += toolchain/opencl_ir.c toolchain/opencl_ir.h
libnpu_la_SOURCES += toolchain/process.c toolchain/process.h
libnpu_la_SOURCES += toolchain/toolchain.c toolchain/toolchain.h
libnpu_la_SOURCES += toolchain/tools.c toolchain/tools.h
