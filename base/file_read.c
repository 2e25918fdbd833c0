/* Reading whole files. A stream may be endless, so only a short one is kept in memory. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sanitizer.h"
#include "base/units.h"

#define MOST_STREAM_BYTES ((size_t)1 << 31)
enum { FIRST_BYTES = 64 << 10, SHORT_STREAM_BYTES = 32 << 20, COPY_BYTES = 1 << 20 };

typedef struct {
    const char *path;
    npu_file_kind kind;
    npu_arena *arena;
    npu_error *err;
    int fd;
    bool is_device;
    uint8_t *buffer; /* from malloc */
} reading;

static npu_status check_size(const reading *file, size_t size)
{
    if (!file->kind.most_bytes || size <= file->kind.most_bytes)
        return NPU_OK;
    return npu_fail(file->err, NPU_ERR_UNSUPPORTED, "'%s' is too large; the limit for %s is %s",
                    file->path, file->kind.name,
                    npu_quantity_text(NPU_QUANTITY_LARGE_SIZE, (double)file->kind.most_bytes).text);
}

/* What a mapping holds beyond the end of its file. */
static size_t rest_of_page(const npu_bytes *mapping)
{
    return -mapping->size % (size_t)getpagesize();
}

static void unmap(void *resource)
{
    const npu_bytes *mapping = resource;
    NPU_ALLOW_BYTES(mapping->data + mapping->size, rest_of_page(mapping));
    munmap((void *)mapping->data, mapping->size);
}

void npu_visit_mapped_files(const npu_arena *arena, void (*visit)(void *user, void *bytes),
                            void *user)
{
    npu_arena_visit(arena, unmap, visit, user);
}

/* False, with errno set, on failure. */
static bool map(npu_contents *out, int fd, size_t size, npu_arena *arena)
{
    npu_bytes *mapping = npu_arena_alloc(arena, 1, sizeof *mapping);
    void *data = mapping ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (data == MAP_FAILED)
        return false;
    *mapping = (npu_bytes){data, size};
    *out = (npu_contents){*mapping, .is_mapped = true};
    NPU_FORBID_BYTES(mapping->data + size, rest_of_page(mapping));
    return npu_arena_defer(arena, unmap, mapping);
}

/* Fills the buffer from `*size` up to `capacity`, unless the stream ends first. */
static npu_status fill(const reading *file, size_t *size, size_t capacity)
{
    for (ssize_t got = -1; got && *size < capacity;) {
        got = read(file->fd, file->buffer + *size, capacity - *size);
        if (got >= 0)
            *size += (size_t)got;
        else if (errno != EINTR)
            return npu_fail_file(file->err, errno, "read", file->path);
    }
    return NPU_OK;
}

static bool write_all(int fd, const uint8_t *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Copies the buffer's `size` bytes and the rest of the stream into `copy`, and maps that. */
static npu_status map_copy(npu_contents *out, const reading *file, size_t size, int copy)
{
    size_t total = 0;
    fcntl(file->fd, F_SETPIPE_SZ, COPY_BYTES);
    while (size) {
        total += size;
        NPU_TRY(check_size(file, total));
        if (total >= MOST_STREAM_BYTES)
            return npu_fail(file->err, NPU_ERR_UNSUPPORTED,
                            "'%s' is a stream of 2GB or more; save it as a file first", file->path);
        if (copy < 0 || !write_all(copy, file->buffer, size))
            return npu_fail_file(file->err, errno, "keep a temporary copy of", file->path);
        size = 0;
        NPU_TRY(fill(file, &size, COPY_BYTES));
    }
    return map(out, copy, total, file->arena) ? NPU_OK
                                              : npu_fail_file(file->err, errno, "map", file->path);
}

static npu_status read_long_stream(npu_contents *out, const reading *file, size_t size)
{
    if (file->is_device)
        return npu_fail(file->err, NPU_ERR_UNSUPPORTED,
                        "'%s' is a device that gives more than the limit of %dMB; expected a file "
                        "or a pipe",
                        file->path, SHORT_STREAM_BYTES >> 20);
    if (file->kind.may_start && !file->kind.may_start((npu_bytes){file->buffer, size}))
        return npu_fail(file->err, NPU_ERR_INVALID, "'%s' does not start as %s does", file->path,
                        file->kind.name);
    const char *folder = secure_getenv("TMPDIR");
    int copy = open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (copy < 0)
        copy = memfd_create("gpnpu-stream", MFD_CLOEXEC);
    npu_status status = map_copy(out, file, size, copy);
    if (copy >= 0)
        close(copy);
    return status;
}

static npu_status read_stream(npu_contents *out, reading *file)
{
    size_t size = 0, capacity = 0;
    for (size_t room = FIRST_BYTES; size == capacity; room *= 2) {
        if (size > SHORT_STREAM_BYTES)
            return read_long_stream(out, file, size);
        capacity = room + 1; /* the odd byte tells a stream that just fits from a longer one */
        uint8_t *larger = realloc(file->buffer, capacity);
        if (!larger)
            return npu_fail_memory(file->err);
        file->buffer = larger;
        NPU_TRY(fill(file, &size, capacity));
        NPU_TRY(check_size(file, size));
    }
    uint8_t *kept = file->buffer;
    file->buffer = NULL;
    NPU_FORBID_BYTES(kept + size, capacity - size);
    *out = (npu_contents){.bytes = {kept, size}};
    return npu_arena_defer(file->arena, free, kept) ? NPU_OK : npu_fail_memory(file->err);
}

static npu_status map_or_read(npu_contents *out, reading *file)
{
    struct stat info;
    if (fstat(file->fd, &info) != 0)
        return npu_fail_file(file->err, errno, "read", file->path);
    file->is_device = S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode);
    if (!S_ISREG(info.st_mode) || info.st_size == 0)
        return read_stream(out, file);
    NPU_TRY(check_size(file, (size_t)info.st_size));
    if (map(out, file->fd, (size_t)info.st_size, file->arena))
        return NPU_OK;
    return errno == ENODEV ? read_stream(out, file)
                           : npu_fail_file(file->err, errno, "map", file->path);
}

npu_status npu_contents_read(npu_contents *out, const char *path, npu_file_kind kind,
                             npu_arena *arena, npu_error *err)
{
    reading file = {path, kind, arena, err, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file.fd < 0)
        return npu_fail_file(err, errno, "read", path);
    npu_status status = map_or_read(out, &file);
    free(file.buffer);
    close(file.fd);
    return status;
}

npu_status npu_file_map_as(npu_bytes *out, const char *path, npu_file_kind kind, npu_arena *arena,
                           npu_error *err)
{
    npu_contents contents = {0};
    NPU_TRY(npu_contents_read(&contents, path, kind, arena, err));
    *out = contents.bytes;
    return NPU_OK;
}

npu_status npu_file_map(npu_bytes *out, const char *path, npu_arena *arena, npu_error *err)
{
    return npu_file_map_as(out, path, (npu_file_kind){0}, arena, err);
}
