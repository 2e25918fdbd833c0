/* The border between the public API and the library's own errors, arenas and locale. */
#ifndef NPU_API_API_H
#define NPU_API_API_H

#include <gpnpu.h>

#include "prof/report/table.h"

typedef void npu_api_body(npu_scope *scope, void *user);

/* Runs `body` in the C locale, in `arena` or if that is NULL in one that it then frees. */
gpnpu_status npu_api_call(npu_arena *arena, npu_api_body *body, void *user, gpnpu_error *err);

/* Makes a zeroed handle of `size` bytes, whose first member is its arena, and has `body`, if there
 * is one, fill it in. NULL on failure, with the status in `*status`. */
typedef void npu_api_constructor(npu_scope *scope, void *handle, const void *arguments);
void *npu_api_create(gpnpu_status *status, size_t size, npu_api_constructor *body,
                     const void *arguments, gpnpu_error *err);
void npu_api_destroy(void *handle);

/* Gives the caller what `body` writes. */
typedef void npu_api_writer(npu_text *text, const void *arguments);
gpnpu_status npu_api_text(char **out, npu_api_writer *body, const void *arguments,
                          gpnpu_error *err);

/* Passes on the result of an internal call. */
gpnpu_status npu_api_result(npu_status status, const npu_error *cause, gpnpu_error *err);

/* Throws unless the format is text or Markdown. */
npu_style npu_api_style(npu_scope *scope, gpnpu_format format);

/* Throws unless `status`, from a public function that was given `cause`, is GPNPU_OK. */
void npu_check_call(npu_scope *scope, gpnpu_status status, const gpnpu_error *cause);

/* A copy of one line for a terminal: names from files may hold control characters. */
const char *npu_api_printable(npu_scope *scope, const char *text);

#endif
