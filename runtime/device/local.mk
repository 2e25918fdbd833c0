libnpu_la_SOURCES += runtime/device/counted.c runtime/device/counted.h
libnpu_la_SOURCES += runtime/device/device.c runtime/device/device.h
libnpu_la_SOURCES += runtime/device/job.c runtime/device/job.h
libnpu_la_SOURCES += runtime/device/memory.c runtime/device/memory.h
libnpu_la_SOURCES += runtime/device/model.c runtime/device/model.h
libnpu_la_SOURCES += runtime/device/operator.c
libnpu_la_SOURCES += runtime/device/stream.c
libnpu_la_SOURCES += runtime/device/task.c runtime/device/task.h

include_HEADERS += runtime/include/gpnpu_runtime.h

check_PROGRAMS += tests/unit/device_test
