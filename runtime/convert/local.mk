libnpu_la_SOURCES += runtime/convert/accuracy.c runtime/convert/accuracy.h
libnpu_la_SOURCES += runtime/convert/analyze.c
libnpu_la_SOURCES += runtime/convert/calibrate.c runtime/convert/calibrate.h
libnpu_la_SOURCES += runtime/convert/channels.c runtime/convert/channels.h
libnpu_la_SOURCES += runtime/convert/notices.c runtime/convert/notices.h
libnpu_la_SOURCES += runtime/convert/observe.c runtime/convert/observe.h
libnpu_la_SOURCES += runtime/convert/overflow.c runtime/convert/overflow.h
libnpu_la_SOURCES += runtime/convert/prepare.c runtime/convert/prepare.h
libnpu_la_SOURCES += runtime/convert/prepared.h
libnpu_la_SOURCES += runtime/convert/quantize.c
libnpu_la_SOURCES += runtime/convert/samples.c runtime/convert/samples.h
libnpu_la_SOURCES += runtime/convert/series.h
libnpu_la_SOURCES += runtime/convert/stubs.c
libnpu_la_SOURCES += runtime/convert/token_samples.c runtime/convert/token_samples.h
libnpu_la_SOURCES += runtime/convert/trial.c runtime/convert/trial.h

check_PROGRAMS += tests/unit/convert_test
