#include "prof/store/store.h"

#include <sys/stat.h>

#include "base/math.h"
#include "prof/report/report.h"
#include "prof/store/database.h"
#include "prof/store/rows.h"
#include "prof/store/timeline.h"
#include "tests/unit/run_tests.h"
#include "tests/unit/sample_record.h"

static npu_error err;
static npu_store *store;
static npu_record *found;

static void open_fresh_store(void)
{
    enter_scratch_folder();
    ck_assert_msg(!npu_store_open(&store, "runs.db", &err), "%s", err.message);
}

static npu_record add(npu_record record)
{
    ck_assert_msg(!npu_store_add(store, &record, &err), "%s", err.message);
    return record;
}

static void keep_record(npu_scope *scope, const npu_record *record, void *user)
{
    npu_text *ids = user;
    if (!ids->size)
        found = npu_copy(scope, record, 1, sizeof *record);
    npu_text_printf(ids, "%s%d", ids->size ? " " : "", (int)record->id);
}

/* The ids found, as "1 2", or else the message. The first run is `found`. */
static const char *find(npu_query query)
{
    npu_text ids = {.scope = scratch_scope()};
    if (npu_store_select(store, &query, keep_record, &ids, ids.scope->arena, &err) != NPU_OK)
        return err.message;
    return npu_text_string(&ids);
}

static int keep_first_value(void *result, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(const char **)result = npu_format(scratch_scope(), "%s", values[0] ? values[0] : "NULL");
    return 0;
}

static const char *sql(const char *path, const char *script)
{
    sqlite3 *db;
    const char *result = "";
    ck_assert(sqlite3_open(path, &db) == SQLITE_OK);
    ck_assert_msg(!sqlite3_exec(db, script, keep_first_value, &result, NULL), "%s",
                  sqlite3_errmsg(db));
    sqlite3_close(db);
    return result;
}

static const char *every_report(const npu_record *record)
{
    npu_text text = {.scope = scratch_scope()};
    npu_report_json(&text, &record, 1, false);
    npu_report_csv(&text, &record, 1, true, false);
    npu_report_runs(&text, &record, 1, NPU_STYLE_TEXT, true);
    return text.data;
}

START_TEST(a_run_comes_back_whole)
{
    open_fresh_store();
    ck_assert_int_eq(count_files(), 0);
    npu_record record = sample_record("'); DROP TABLE run_data; --\xff\n", "\"tag\"");
    npu_record_add_notice(scratch_scope(), &record, "mind this");
    record = add(record);
    ck_assert_str_eq(find((npu_query){0}), "1");
    ck_assert(strcmp(every_report(found), every_report(&record)) == 0);
    ck_assert_mem_eq(&found->hw, &record.hw, sizeof record.hw);
    const npu_timeline *timeline = &found->timeline;
    ck_assert(timeline->span_count == 3 && timeline->bin_count == 2 &&
              timeline->bin_cycles == 1024);
    ck_assert_mem_eq(timeline->bins, record.timeline.bins, 2 * sizeof(npu_bin));
    const npu_span *span = &timeline->spans[2];
    ck_assert(span->start == 900 && span->end == 1700 && span->busy == 720 && span->region == 2 &&
              span->unit == NPU_UNIT_DMA_LOAD);
}
END_TEST

START_TEST(the_views_have_the_columns_of_the_csv)
{
    open_fresh_store();
    add(sample_record("net", NULL));
    for (int regions = 0; regions < 2; regions++) {
        npu_text header = {.scope = scratch_scope()};
        npu_report_csv(&header, NULL, 0, true, regions);
        npu_phrase query =
            npu_phrase_of("SELECT group_concat(name) || char(10) FROM pragma_table_info('%s')",
                          regions ? "regions" : "runs");
        ck_assert(strcmp(sql("runs.db", query.text), header.data) == 0);
    }
    /* No hardware parameter is lost. Those of a DRAM device share one column. */
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        size_t offset = offsetof(npu_record, hw) + npu_hw_parameters[i].offset, column = 0;
        while (column < npu_run_columns.count && npu_run_columns.items[column].offset != offset)
            column++;
        ck_assert_msg(column < npu_run_columns.count || npu_describes_dram(&npu_hw_parameters[i]),
                      "%s", npu_hw_parameters[i].key);
    }
}
END_TEST

START_TEST(queries_choose_runs_and_change_nothing)
{
    open_fresh_store();
    add(sample_record("a", "x"));
    add(sample_record("b", "x"));
    add(sample_record("a", "it's"));
    ck_assert_str_eq(find((npu_query){.latest = true}), "3");
    ck_assert_str_eq(find((npu_query){.tag = "it's"}), "3");
    ck_assert_str_eq(find((npu_query){.tag = "x", .where = "model = 'b' OR id = 3 -- why"}), "2");
    ck_assert_str_eq(find((npu_query){.ids = (int64_t[]){3, 1}, .id_count = 2}), "1 3");
    ASSERT_HAS(find((npu_query){.ids = (int64_t[]){9}, .id_count = 1}), "no run 9");
    ASSERT_HAS(find((npu_query){.where = "cylces > 1"}), "did you mean 'cycles'");
    static const char *const wrong[] = {"", "1) OR (1", "1; DELETE FROM run_data", "1 /*",
                                        "1); DELETE FROM run_data; --"};
    for (size_t i = 0; i < NPU_COUNT(wrong); i++)
        ASSERT_HAS(find((npu_query){.where = wrong[i]}), "expected a condition");
    ck_assert_str_eq(find((npu_query){.summary = true}), "1 2 3");
    ck_assert(found->region_count == 0 && found->metrics.cycles == 2000);
}
END_TEST

START_TEST(a_failed_point_is_kept_but_is_not_a_run)
{
    open_fresh_store();
    npu_record failed = sample_record("net", "sweep");
    failed.error = "it does not fit";
    failed.region_count = 0;
    failed.timeline = (npu_timeline){0};
    add(failed);
    ck_assert_str_eq(find((npu_query){0}), "");
    ck_assert_str_eq(find((npu_query){.with_failed = true}), "1");
    ck_assert_str_eq(found->error, "it does not fit");
    ck_assert_str_eq(found->point_key, sample_record("net", "another tag").point_key);
    add(sample_record("net", "sweep"));
    ck_assert_str_eq(find((npu_query){.only_failed = true}), "1");
    ck_assert_str_eq(sql("runs.db", "SELECT group_concat(id) FROM runs"), "2");
    ck_assert_str_eq(sql("runs.db", "SELECT error FROM failed_points"), "it does not fit");
}
END_TEST

START_TEST(a_failure_part_way_stores_nothing)
{
    open_fresh_store();
    npu_record record = add(sample_record("net", NULL));
    sql("runs.db", "CREATE TRIGGER stop BEFORE INSERT ON timeline_data "
                   "BEGIN SELECT RAISE(FAIL, 'stopped'); END");
    ck_assert(npu_store_add(store, &record, &err));
    ck_assert_str_eq(sql("runs.db", "SELECT count(*) FROM region_data"), "3");
    sql("runs.db", "DROP TRIGGER stop");
    ck_assert_uint_eq(add(record).id, 2);
}
END_TEST

START_TEST(newer_and_foreign_files_are_refused_untouched)
{
    open_fresh_store();
    add(sample_record("net", NULL));
    npu_store_close(store);
    sql("runs.db", "PRAGMA user_version = 1000");
    sql("other.db", "PRAGMA journal_mode = WAL; CREATE TABLE runs (x)");
    ck_assert(!npu_file_write("notes.txt", "some notes", 10, &err));
    ck_assert(!npu_file_write("line.txt", "\n", 1, &err));
    static const char *const cases[][2] = {{"runs.db", "a newer gpnpu"},
                                           {"other.db", "another program's"},
                                           {"notes.txt", "not a gpnpu store"},
                                           {"line.txt", "not a gpnpu store"}};
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        npu_bytes before = file_bytes(cases[i][0]);
        npu_status status = npu_store_open(&store, cases[i][0], &err);
        ck_assert(status == NPU_ERR_INVALID || status == NPU_ERR_UNSUPPORTED);
        ASSERT_HAS(err.message, cases[i][0]);
        ASSERT_HAS(err.message, cases[i][1]);
        npu_bytes after = file_bytes(cases[i][0]);
        ck_assert(before.size == after.size && memcmp(before.data, after.data, after.size) == 0);
    }
    ck_assert_int_eq(count_files(), 4);
}
END_TEST

static npu_status read_with(const char *const *steps, int version)
{
    sqlite3 *db;
    npu_schema schema = {steps, version, NULL};
    NPU_TRY(npu_database_open(&db, "m.db", true, &schema, &err));
    npu_status status = npu_database_begin_reading(db, &schema, &err);
    sqlite3_close(db);
    return status;
}

START_TEST(a_migration_is_whole_or_not_at_all)
{
    enter_scratch_folder();
    const char *steps[] = {"CREATE TABLE t (a); INSERT INTO t VALUES (7)",
                           "ALTER TABLE t ADD COLUMN b DEFAULT 8", "nonsense"};
    ck_assert(!read_with(steps, 1));
    ck_assert(read_with(steps, 3));
    ck_assert_str_eq(sql("m.db", "PRAGMA user_version"), "1");
    ck_assert(!read_with(steps, 2));
    ck_assert_str_eq(sql("m.db", "SELECT a || b || user_version FROM t, pragma_user_version"),
                     "782");
}
END_TEST

START_TEST(a_new_store_stays_empty_until_its_first_commit)
{
    enter_scratch_folder();
    sqlite3 *db;
    ck_assert(!npu_database_open(&db, "new.db", true, &npu_store_schema, &err));
    ck_assert(!npu_database_begin_writing(db, &npu_store_schema, &err));
    ck_assert(
        !npu_database_execute(db, "INSERT INTO timeline_data VALUES (1, randomblob(1e7))", &err));
    struct stat info;
    ck_assert(stat("new.db", &info) == 0 && info.st_size == 0);
    sqlite3_close(db);
}
END_TEST

static void decode(npu_scope *scope, void *user)
{
    const npu_bytes *blob = user;
    npu_timeline timeline = npu_timeline_decode(scope, blob->data, blob->size, 3);
    ck_assert(timeline.spans[0].start == 100 && timeline.spans[0].busy == 7);
}

START_TEST(the_timeline_has_its_documented_bytes)
{
    uint8_t bytes[] = {1, 1, NPU_UNIT_MAC, 2, 0xC8, 1, 10, 3, 64, 0};
    npu_arena *arena = scratch_scope()->arena;
    ck_assert(!npu_scope_run(arena, &err, decode, &(npu_bytes){bytes, sizeof bytes}));
    for (size_t size = 0; size < sizeof bytes; size++)
        ck_assert(npu_scope_run(arena, &err, decode, &(npu_bytes){bytes, size}));
    bytes[3] = 3; /* no such region */
    ck_assert(npu_scope_run(arena, &err, decode, &(npu_bytes){bytes, sizeof bytes}));
}
END_TEST

NPU_RUN_TESTS("store", a_run_comes_back_whole, the_views_have_the_columns_of_the_csv,
              queries_choose_runs_and_change_nothing, a_failed_point_is_kept_but_is_not_a_run,
              a_failure_part_way_stores_nothing, newer_and_foreign_files_are_refused_untouched,
              a_migration_is_whole_or_not_at_all, a_new_store_stays_empty_until_its_first_commit,
              the_timeline_has_its_documented_bytes)
