libnpu_la_SOURCES += device/call.c device/call.h
libnpu_la_SOURCES += device/counted.c device/counted.h
libnpu_la_SOURCES += device/device.c device/device.h
libnpu_la_SOURCES += device/job.c device/job.h
libnpu_la_SOURCES += device/memory.c device/memory.h
libnpu_la_SOURCES += device/model.c device/model.h
libnpu_la_SOURCES += device/open.c
libnpu_la_SOURCES += device/operator.c
libnpu_la_SOURCES += device/state.c
libnpu_la_SOURCES += device/stream.c
libnpu_la_SOURCES += device/task.c device/task.h

include_HEADERS += include/gpnpu_runtime.h

check_PROGRAMS += tests/unit/device_test
