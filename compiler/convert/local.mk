libnpu_la_SOURCES += compiler/convert/assumptions.c compiler/convert/assumptions.h
libnpu_la_SOURCES += compiler/convert/convert.c compiler/convert/convert.h
libnpu_la_SOURCES += compiler/convert/editor.c compiler/convert/editor.h
libnpu_la_SOURCES += compiler/convert/half.c compiler/convert/half.h
libnpu_la_SOURCES += compiler/convert/linear.c compiler/convert/linear.h
libnpu_la_SOURCES += compiler/convert/plan.c compiler/convert/plan.h
libnpu_la_SOURCES += compiler/convert/ranges.c compiler/convert/ranges.h
libnpu_la_SOURCES += compiler/convert/upgrade.c
