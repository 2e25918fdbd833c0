libnpu_la_SOURCES += runtime/launch/arguments.c
libnpu_la_SOURCES += runtime/launch/launch.c runtime/launch/launch.h
libnpu_la_SOURCES += runtime/launch/model.c
libnpu_la_SOURCES += runtime/launch/module.c runtime/launch/module.h
libnpu_la_SOURCES += runtime/launch/plan.c runtime/launch/plan.h
libnpu_la_SOURCES += runtime/launch/blocks.c runtime/launch/blocks.h
libnpu_la_SOURCES += runtime/launch/starter.c runtime/launch/starter.h
libnpu_la_SOURCES += runtime/launch/units.c

check_PROGRAMS += tests/unit/launch_api_test
