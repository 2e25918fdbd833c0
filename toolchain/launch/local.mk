libnpu_la_SOURCES += toolchain/launch/addresses.h
libnpu_la_SOURCES += toolchain/launch/arguments.c
libnpu_la_SOURCES += toolchain/launch/blocks.c toolchain/launch/blocks.h
libnpu_la_SOURCES += toolchain/launch/launch.c toolchain/launch/launch.h
libnpu_la_SOURCES += toolchain/launch/module.c toolchain/launch/module.h
libnpu_la_SOURCES += toolchain/launch/plan.c toolchain/launch/plan.h
libnpu_la_SOURCES += toolchain/launch/range.c toolchain/launch/range.h
libnpu_la_SOURCES += toolchain/launch/tiling.c toolchain/launch/tiling.h
libnpu_la_SOURCES += toolchain/launch/usage.c toolchain/launch/usage.h

check_PROGRAMS += tests/unit/launch_api_test
