libnpu_la_SOURCES += mem/external.c mem/external.h
libnpu_la_SOURCES += mem/lrm.c mem/lrm.h
libnpu_la_SOURCES += mem/pages.c mem/pages.h
libnpu_la_SOURCES += mem/channel.c mem/channel.h
libnpu_la_SOURCES += mem/requests.c mem/requests.h
libnpu_la_SOURCES += mem/arbiter.c mem/arbiter.h
libnpu_la_SOURCES += mem/dma_queue.h
libnpu_la_SOURCES += mem/fabric.c mem/fabric.h
libnpu_la_SOURCES += mem/sharing.c mem/sharing.h
libnpu_la_SOURCES += mem/dram_controller.c mem/dram_controller.h
libnpu_la_SOURCES += mem/dram_system.c mem/dram_system.h
libnpu_la_SOURCES += mem/icache.c mem/icache.h

check_PROGRAMS += tests/unit/dram_reference_test
check_PROGRAMS += tests/unit/dram_test
tests_unit_dram_test_SOURCES = tests/unit/dram_test.c $(EVENT_SUPPORT)
check_PROGRAMS += tests/unit/dram_random_test
tests_unit_dram_random_test_SOURCES = tests/unit/dram_random_test.c $(EVENT_SUPPORT)
