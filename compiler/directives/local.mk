libnpu_la_SOURCES += compiler/directives/apply.c compiler/directives/apply.h
libnpu_la_SOURCES += compiler/directives/directives.c compiler/directives/directives.h
