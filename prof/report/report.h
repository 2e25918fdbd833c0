/* Records as text, Markdown, JSON and CSV. Names from models stay text in all of them. */
#ifndef NPU_PROF_REPORT_REPORT_H
#define NPU_PROF_REPORT_REPORT_H

#include "base/json.h"
#include "prof/record/record.h"
#include "prof/report/table.h"

/* Without `all_regions`, only the costliest. */
void npu_report_runs(npu_text *out, const npu_record *const *records, size_t count, npu_style style,
                     bool all_regions);

/* One row a run, and perhaps then the row of each model with the least area. */
void npu_report_list(npu_text *out, const npu_record *const *records, size_t count, npu_style style,
                     bool with_smallest);

/* Such a table under a title, with one more column. */
void npu_report_remarks(npu_text *out, const char *title, const npu_record *const *records,
                        size_t count, const char *heading, const char *const *remarks,
                        npu_style style);

/* An array, or else the object of the one record. */
void npu_report_json(npu_text *out, const npu_record *const *records, size_t count, bool array);

void npu_report_json_object(npu_json_writer *json, const npu_record *record);

/* The rows of the view `runs`, or of `regions`. Like them, it leaves failed points out. */
void npu_report_csv(npu_text *out, const npu_record *const *records, size_t count, bool header,
                    bool regions);

/* One cell, quoted if need be. */
void npu_csv_put_text(npu_text *out, const char *text);

#endif
