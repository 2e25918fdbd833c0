/* The fields of a JSON object that transformers wrote. Each that is read is ticked off, so that
 * those which nothing implements can be refused. A field that is null counts as absent. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_FIELDS_H
#define NPU_COMPILER_FRONTEND_LLAMA_FIELDS_H

#include "base/json.h"
#include "base/names.h"

typedef struct {
    npu_scope *scope;
    const cJSON *object; /* NULL for one without fields */
    const char *prefix;  /* for messages: "" or "rope_scaling." */
    npu_names read;
} npu_fields;

/* As the fallback of a field that must be there. */
enum { NPU_REQUIRED = -1 };

/* `object` may be NULL. */
npu_fields npu_fields_of(npu_scope *scope, const cJSON *object);

/* NULL if it is absent. */
const cJSON *npu_field(npu_fields *fields, const char *key);

/* Whether it is written as null, which switches off what its absence leaves on. */
bool npu_field_is_null(const npu_fields *fields, const char *key);

/* These throw for a value of another kind, or out of range. A real number is above 0. */
int64_t npu_field_count(npu_fields *fields, const char *key, int64_t fallback, int64_t least,
                        int64_t most);
double npu_field_real(npu_fields *fields, const char *key, double fallback);
bool npu_field_flag(npu_fields *fields, const char *key, bool fallback);
const char *npu_field_text(npu_fields *fields, const char *key, const char *fallback);

/* An array, which has `count` items unless that is negative; or NULL. */
const cJSON *npu_field_list(npu_fields *fields, const char *key, int64_t count);

/* Throws "'KEY' is VALUE; expected EXPECTED". `value` is the field or an item of it. */
_Noreturn void npu_field_refuse(const npu_fields *fields, npu_status status, const char *key,
                                const cJSON *value, const char *expected);

/* Throws for a field that was not read, unless it is off (false, 0 or empty) or matches one of the
 * patterns of `harmless`, which ends with NULL. */
void npu_fields_refuse_rest(const npu_fields *fields, const char *model_type,
                            const char *const *harmless);

/* Whether it is a whole number in the range. */
bool npu_json_is_count(const cJSON *item, int64_t least, int64_t most);

#endif
