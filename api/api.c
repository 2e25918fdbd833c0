#include "api/api.h"

#include <stdlib.h>
#include <string.h>

#include "config.h"

_Static_assert((int)GPNPU_ERR_INVALID == NPU_ERR_INVALID &&
                   (int)GPNPU_ERR_UNSUPPORTED == NPU_ERR_UNSUPPORTED &&
                   (int)GPNPU_ERR_FAULT == NPU_ERR_FAULT && (int)GPNPU_ERR_HOST == NPU_ERR_HOST &&
                   (int)GPNPU_ERR_INTERRUPTED == NPU_ERR_INTERRUPTED,
               "statuses cross the API unchanged");

gpnpu_status npu_api_result(npu_status status, const npu_error *cause, gpnpu_error *err)
{
    if (status == NPU_OK || !err)
        return (gpnpu_status)status;
    /* Messages quote names from files, which must not reach a terminal raw. */
    char *out = err->message, *end = out + sizeof err->message - NPU_PRINTABLE_BYTES;
    for (const char *next = cause->message; *next && out < end;) {
        if (*next == '\n') {
            *out++ = *next++;
        } else {
            next += npu_printable_character(out, next);
            out += strlen(out);
        }
    }
    *out = '\0';
    return err->status = (gpnpu_status)status;
}

gpnpu_status npu_api_call(npu_arena *arena, npu_api_body *body, void *user, gpnpu_error *err)
{
    npu_error cause;
    locale_t previous = npu_enter_c_locale();
    npu_status status = npu_scope_run(arena, &cause, body, user);
    npu_leave_c_locale(previous);
    return npu_api_result(status, &cause, err);
}

typedef struct {
    void *handle;
    npu_api_constructor *body;
    const void *arguments;
} construction;

static void construct(npu_scope *scope, void *user)
{
    const construction *job = user;
    if (!job->handle)
        npu_throw_memory(scope);
    if (job->body)
        job->body(scope, job->handle, job->arguments);
}

void *npu_api_create(gpnpu_status *status, size_t size, npu_api_constructor *body,
                     const void *arguments, gpnpu_error *err)
{
    construction job = {calloc(1, size), body, arguments};
    *status = npu_api_call(job.handle, construct, &job, err);
    if (*status == GPNPU_OK)
        return job.handle;
    npu_api_destroy(job.handle);
    return NULL;
}

void npu_api_destroy(void *handle)
{
    if (handle)
        npu_arena_free(handle);
    free(handle);
}

typedef struct {
    char **out;
    npu_api_writer *body;
    const void *arguments;
} writing;

static void write_text(npu_scope *scope, void *user)
{
    const writing *job = user;
    npu_text text = {.scope = scope};
    job->body(&text, job->arguments);
    *job->out = strdup(npu_text_string(&text));
    if (!*job->out)
        npu_throw_memory(scope);
}

gpnpu_status npu_api_text(char **out, npu_api_writer *body, const void *arguments, gpnpu_error *err)
{
    *out = NULL;
    return npu_api_call(NULL, write_text, &(writing){out, body, arguments}, err);
}

npu_style npu_api_style(npu_scope *scope, gpnpu_format format)
{
    if (format != GPNPU_TEXT && format != GPNPU_MARKDOWN)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "this cannot be written in format %d", (int)format);
    return format == GPNPU_TEXT ? NPU_STYLE_TEXT : NPU_STYLE_MARKDOWN;
}

const char *npu_api_printable(npu_scope *scope, const char *text)
{
    npu_text out = {.scope = scope};
    npu_put_inert(&out, text, NPU_STYLE_TEXT);
    return npu_text_string(&out);
}

void npu_check_call(npu_scope *scope, gpnpu_status status, const gpnpu_error *cause)
{
    if (status != GPNPU_OK)
        npu_throw(scope, (npu_status)status, "%s", cause->message);
}

const char *gpnpu_version(void)
{
    return PACKAGE_VERSION;
}

void gpnpu_text_free(char *text)
{
    free(text);
}

const char *gpnpu_nearest_name(const char *typed, const char *const *names, size_t count)
{
    npu_suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < count; i++)
        npu_suggest(&suggestion, names[i]);
    return suggestion.best;
}
