libnpu_la_SOURCES += fit/fit.c fit/fit.h
libnpu_la_SOURCES += fit/lattice.c fit/lattice.h
libnpu_la_SOURCES += fit/measurements.c fit/measurements.h
libnpu_la_SOURCES += fit/report.c
libnpu_la_SOURCES += fit/roofline.c fit/roofline.h
libnpu_la_SOURCES += fit/solve.c fit/solve.h
libnpu_la_SOURCES += fit/words.c fit/words.h
