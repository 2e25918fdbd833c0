libnpu_la_SOURCES += guard/guard.c guard/guard.h
libnpu_la_SOURCES += guard/output_folder.c guard/output_folder.h
libnpu_la_SOURCES += guard/public.c
libnpu_la_SOURCES += guard/sources.c guard/sources.h
