libnpu_la_SOURCES += sim/core.c sim/core.h
libnpu_la_SOURCES += sim/core_memory.c
libnpu_la_SOURCES += sim/float_bits.h
libnpu_la_SOURCES += sim/lane_kernels.c sim/lane_kernels.h
libnpu_la_SOURCES += sim/lane_math.h
libnpu_la_SOURCES += sim/lanes.c sim/lanes.h
libnpu_la_SOURCES += sim/machine.c sim/machine.h
libnpu_la_SOURCES += sim/operations.h
libnpu_la_SOURCES += sim/softfloat.c sim/softfloat.h
libnpu_la_SOURCES += sim/datapath.h
libnpu_la_SOURCES += sim/host.c sim/host.h

libnpu_la_SOURCES += sim/timing.c sim/timing.h
libnpu_la_SOURCES += sim/activity.h
libnpu_la_SOURCES += sim/bins.c sim/bins.h
libnpu_la_SOURCES += sim/ledger.c sim/ledger.h
libnpu_la_SOURCES += sim/spans.c sim/spans.h
libnpu_la_SOURCES += sim/event_codec.c sim/event_codec.h
libnpu_la_SOURCES += sim/recording.c sim/recording.h
libnpu_la_SOURCES += sim/trace.h sim/trace_format.h
libnpu_la_SOURCES += sim/trace_read.c
libnpu_la_SOURCES += sim/trace_write.c

EVENT_SUPPORT = tests/unit/event_support.c tests/unit/event_support.h tests/unit/run_tests.h
check_PROGRAMS += tests/unit/timing_test
tests_unit_timing_test_SOURCES = tests/unit/timing_test.c $(EVENT_SUPPORT)
check_PROGRAMS += tests/unit/timing_property_test
tests_unit_timing_property_test_SOURCES = tests/unit/timing_property_test.c $(EVENT_SUPPORT) \
	tests/unit/naive_timing.c tests/unit/naive_timing.h
check_PROGRAMS += tests/unit/trace_test
tests_unit_trace_test_SOURCES = tests/unit/trace_test.c $(EVENT_SUPPORT)
