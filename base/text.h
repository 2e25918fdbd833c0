/* Building text, and matching what people type. Numbers ignore the process's locale. */
#ifndef NPU_BASE_TEXT_H
#define NPU_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/scope.h"

/* A growing string in the scope's arena. Start with `npu_text text = {.scope = scope}`. */
typedef struct {
    npu_scope *scope;
    char *data;
    size_t size, capacity;
} npu_text;

void npu_text_append(npu_text *text, const void *bytes, size_t size);
void npu_text_put(npu_text *text, const char *string);
void npu_text_printf(npu_text *text, const char *format, ...) NPU_PRINTF(2, 3);
void npu_text_vprintf(npu_text *text, const char *format, va_list args) NPU_PRINTF(2, 0);
void npu_text_repeat(npu_text *text, char character, size_t count);
const char *npu_text_string(const npu_text *text);

typedef NPU_VEC(const char *) npu_string_list;

/* A few words, returned by value so that it can be an argument: `npu_real_text(x).text`. */
typedef struct {
    char text[200];
} npu_phrase;

npu_phrase npu_phrase_of(const char *format, ...) NPU_PRINTF(1, 2);

/* Few digits, which read back as the same double. */
npu_phrase npu_real_text(double value);

/* Reads a finite decimal number and returns what follows it, or NULL if there is none. */
const char *npu_read_real(const char *text, double *value);

/* The length of the well-formed UTF-8 character that starts a string, or 0. */
int npu_utf8_length(const char *text);

/* Whether a well-formed character would steer a terminal, break a line or reorder the text. */
bool npu_is_control(const char *character);

/* Writes the first character of `text` as a string, with a control character or a stray byte as
 * "\x1b". Returns the bytes that it took. */
enum { NPU_PRINTABLE_BYTES = 5 };
int npu_printable_character(char out[NPU_PRINTABLE_BYTES], const char *text);

/* A copy in which each stray byte is U+FFFD. */
const char *npu_valid_utf8(npu_scope *scope, const char *string);

/* In any case. `extension` includes the dot. */
bool npu_has_extension(const char *path, const char *extension);

/* Ignores case, and '-', '_' and spaces: "QC-U", "qc_u" and "qcu" are one name. */
bool npu_same_name(const char *a, const char *b);

/* Finds what a mistyped name was meant to be. Set `typed`, offer each candidate, read `best`. */
typedef struct {
    const char *typed;
    const char *best; /* NULL if none is near */
    size_t distance;
} npu_suggestion;

void npu_suggest(npu_suggestion *suggestion, const char *candidate);

#endif
