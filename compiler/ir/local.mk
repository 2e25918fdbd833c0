libnpu_la_SOURCES += compiler/ir/ir.h
