libnpu_la_SOURCES += compiler/attention/attention.h
libnpu_la_SOURCES += compiler/attention/bounds.c compiler/attention/bounds.h
libnpu_la_SOURCES += compiler/attention/element.c compiler/attention/element.h
libnpu_la_SOURCES += compiler/attention/mask.c compiler/attention/mask.h
libnpu_la_SOURCES += compiler/attention/match.c compiler/attention/match.h
libnpu_la_SOURCES += compiler/attention/operands.c compiler/attention/operands.h
libnpu_la_SOURCES += compiler/attention/readers.c compiler/attention/readers.h
