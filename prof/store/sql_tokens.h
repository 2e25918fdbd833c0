/* The words of a condition that a user typed: SQL's, and numbers with units. */
#ifndef NPU_PROF_STORE_SQL_TOKENS_H
#define NPU_PROF_STORE_SQL_TOKENS_H

#include "base/text.h"

typedef enum {
    NPU_SQL_END,
    NPU_SQL_SYMBOL,
    NPU_SQL_WORD,          /* a keyword or a name */
    NPU_SQL_NAME,          /* in brackets or backticks */
    NPU_SQL_DOUBLE_QUOTED, /* a name, or by a common habit text */
    NPU_SQL_STRING,
    NPU_SQL_NUMBER,
    NPU_SQL_QUANTITY, /* 4MB, 12.8 GB/s, 30% */
} npu_sql_token_kind;

typedef struct {
    npu_sql_token_kind kind;
    const char *start, *end; /* in the source */
    const char *text;        /* without its quotes */
} npu_sql_token;

/* Skips comments. The last token is NPU_SQL_END, and `count` includes it. What is malformed, such
 * as an open quote, is a symbol. */
npu_sql_token *npu_sql_tokens(npu_scope *scope, const char *source, size_t *count);

/* Whether the token is a word or a symbol among `choices`, each between spaces and in capitals. */
bool npu_sql_is(const npu_sql_token *token, const char *choices);

#endif
