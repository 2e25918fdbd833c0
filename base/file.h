/* Reading whole files, and writing files that appear whole or not at all. */
#ifndef NPU_BASE_FILE_H
#define NPU_BASE_FILE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const uint8_t *data; /* never NULL, read-only, and aligned to 16 bytes */
    size_t size;
} npu_bytes;

/* Maps a regular file, and reads anything else (a pipe, /dev/stdin). The bytes last as long as the
 * arena. Messages name the path. */
npu_status npu_file_map(npu_bytes *out, const char *path, npu_arena *arena, npu_error *err);

/* What is expected, so that a huge or endless input of another kind is refused early. */
typedef struct {
    const char *name;                  /* for messages: "a JSON file" */
    size_t most_bytes;                 /* 0 for any size */
    bool (*may_start)(npu_bytes head); /* asked only of a long stream; NULL allows any start */
} npu_file_kind;

enum { NPU_MOST_JSON_BYTES = 32 << 20 };
#define NPU_JSON_FILE ((npu_file_kind){"a JSON file", NPU_MOST_JSON_BYTES, NULL})

/* As npu_file_map. */
npu_status npu_file_map_as(npu_bytes *out, const char *path, npu_file_kind kind, npu_arena *arena,
                           npu_error *err);

typedef struct {
    npu_bytes bytes;
    bool is_mapped; /* so that a page which is dropped comes back when it is read */
    size_t dropped_bytes;
} npu_contents;

/* As npu_file_map_as. */
npu_status npu_contents_read(npu_contents *out, const char *path, npu_file_kind kind,
                             npu_arena *arena, npu_error *err);

/* Calls `visit` on the npu_bytes of each file that is mapped for the arena. */
void npu_visit_mapped_files(const npu_arena *arena, void (*visit)(void *user, void *bytes),
                            void *user);

/* A file being written. Write to `stream` without checking: the commit reports any failure. */
typedef struct {
    FILE *stream;
    char *path;
    bool is_nameless; /* so far */
    char *temporary;  /* NULL then, and for a device or a pipe, which is written directly */
} npu_output;

/* "-" is standard output. After success, commit it or abandon it. */
npu_status npu_output_open(npu_output *out, const char *path, npu_error *err);
/* Optional: ends the writing, to learn that it worked before anything is put in place. */
npu_status npu_output_close(npu_output *output, npu_error *err);
/* Puts the file in place. On failure, what was at the path stays as it was. */
npu_status npu_output_commit(npu_output *output, npu_error *err);
/* Does nothing to a zeroed or committed output. */
void npu_output_abandon(npu_output *output);

/* Opens, writes and commits. */
npu_status npu_file_write(const char *path, const void *data, size_t size, npu_error *err);

/* Creates the folder and its missing parents. */
npu_status npu_make_folder(const char *path, npu_error *err);

/* Records "cannot VERB 'PATH': REASON". A full or failing disk is the host's failure; a wrong path
 * is bad input. */
npu_status npu_fail_file(npu_error *err, int error_number, const char *verb, const char *path);

#endif
