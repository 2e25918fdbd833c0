libnpu_la_SOURCES += hw/bandwidth.c hw/bandwidth.h
libnpu_la_SOURCES += hw/bound.c hw/bound.h
libnpu_la_SOURCES += hw/dram.c hw/dram.h
libnpu_la_SOURCES += hw/event.h
libnpu_la_SOURCES += hw/hw.c hw/hw.h
libnpu_la_SOURCES += hw/hw_settings.c hw/hw_settings.h hw/hw_text.c
libnpu_la_SOURCES += hw/passage.h
libnpu_la_SOURCES += hw/profile.h
libnpu_la_SOURCES += hw/program_info.c hw/program_info.h
libnpu_la_SOURCES += hw/scalar_run.h

check_PROGRAMS += tests/unit/hardware_test
