libnpu_la_SOURCES += compiler/zoo/zoo.h
