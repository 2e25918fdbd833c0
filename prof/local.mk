libnpu_la_SOURCES += prof/columns.c prof/columns.h
libnpu_la_SOURCES += prof/database.c prof/database.h
libnpu_la_SOURCES += prof/measure.c
libnpu_la_SOURCES += prof/record.c prof/record.h
libnpu_la_SOURCES += prof/report.h
libnpu_la_SOURCES += prof/report_csv.c
libnpu_la_SOURCES += prof/report_json.c
libnpu_la_SOURCES += prof/report_text.c
libnpu_la_SOURCES += prof/rows.c prof/rows.h
libnpu_la_SOURCES += prof/schema.c
libnpu_la_SOURCES += prof/store.c prof/store.h
libnpu_la_SOURCES += prof/table.c prof/table.h
libnpu_la_SOURCES += prof/timeline.c prof/timeline.h

check_PROGRAMS += tests/unit/report_test
check_PROGRAMS += tests/unit/store_test
EXTRA_DIST += tests/unit/sample_record.h
