libnpu_la_SOURCES += compiler/backend/backend.h
