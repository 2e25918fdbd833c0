libnpu_la_SOURCES += guard/claims.c guard/claims.h
libnpu_la_SOURCES += guard/data_sets.c guard/data_sets.h
libnpu_la_SOURCES += guard/guard.c guard/guard.h
libnpu_la_SOURCES += guard/output_folder.c guard/output_folder.h
libnpu_la_SOURCES += guard/sources.c guard/sources.h
