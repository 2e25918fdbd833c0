/* Reading JSON that people write by hand, and writing JSON. */
#ifndef NPU_BASE_JSON_H
#define NPU_BASE_JSON_H

#include <cJSON.h>
#include <stdint.h>

#include "base/tensor.h"
#include "base/text.h"

/* The tree lasts as long as the arena. Takes UTF-8 or UTF-16, a byte-order mark, comments and
 * trailing commas. A syntax error gives its line and column; the caller adds the file's name. */
npu_status npu_json_parse(const cJSON **out, const void *bytes, size_t size, npu_arena *arena,
                          npu_error *err);
/* The same for a file, which messages name. */
npu_status npu_json_load(const cJSON **out, const char *path, npu_arena *arena, npu_error *err);

/* Keys match as in npu_same_name. NULL if there is no such member. */
const cJSON *npu_json_member(const cJSON *object, const char *key);

/* Fails unless this is an object whose keys are all among `keys`, each at most once. */
npu_status npu_json_check_keys(const cJSON *object, const char *const *keys, size_t key_count,
                               npu_error *err);

/* Records that `key` is unknown, with the nearest of `keys` or else all of them. */
npu_status npu_fail_unknown_key(npu_error *err, const char *key, const char *const *keys,
                                size_t key_count);

/* A number, or a string that holds one. The message names the item's key. */
npu_status npu_json_number(double *out, const cJSON *item, npu_error *err);

/* For messages: "an array", "a string". */
const char *npu_json_kind(const cJSON *item);

/* Writes indented JSON. cJSON's own printer rounds 64-bit counts and passes invalid UTF-8 on. In
 * each call `key` is NULL outside an object. Start with `npu_json_writer json = {.text = &text}`.
 */
typedef struct {
    npu_text *text;
    int depth;
    bool has_items; /* in the innermost open object or array */
} npu_json_writer;

/* The bracket is one of {[ or }]. */
void npu_json_open(npu_json_writer *json, const char *key, char bracket);
void npu_json_close(npu_json_writer *json, char bracket);
/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void npu_json_put_string(npu_json_writer *json, const char *key, const char *value);
void npu_json_put_count(npu_json_writer *json, const char *key, uint64_t value);
/* What is not finite is null. */
void npu_json_put_real(npu_json_writer *json, const char *key, double value);
void npu_json_put_bool(npu_json_writer *json, const char *key, bool value);
void npu_json_put_shape(npu_json_writer *json, const char *key, const npu_shape *shape);

#endif
