libnpu_la_SOURCES += runtime/guard/external_data.c runtime/guard/external_data.h
libnpu_la_SOURCES += runtime/guard/guard.c runtime/guard/guard.h
libnpu_la_SOURCES += runtime/guard/output_folder.c runtime/guard/output_folder.h
libnpu_la_SOURCES += runtime/guard/public.c
libnpu_la_SOURCES += runtime/guard/sources.c runtime/guard/sources.h
