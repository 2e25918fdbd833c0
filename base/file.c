/* Writing files. file_read.c reads them. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/math.h"

enum { TEMPORARY_NAME_BYTES = 64, TEMPORARY_NAME_TRIES = 1000, MANY_DESCRIPTORS = 200 };

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

static bool blames_path(int error_number)
{
    static const int numbers[] = {ENOENT, ENOTDIR, EISDIR,       EACCES, EPERM, EROFS,
                                  ELOOP,  EEXIST,  ENAMETOOLONG, ENXIO,  EINVAL};
    for (size_t i = 0; i < NPU_COUNT(numbers); i++)
        if (error_number == numbers[i])
            return true;
    return false;
}

npu_status npu_fail_file(npu_error *err, int error_number, const char *verb, const char *path)
{
    npu_status status = blames_path(error_number) ? NPU_ERR_INVALID : NPU_ERR_HOST;
    char reason[128];
    return npu_fail(err, status, "cannot %s '%s': %s", verb, path,
                    strerror_r(error_number, reason, sizeof reason));
}

/* The open descriptor that a path stands for, or -1. Opening such a path anew would lose the
 * position and the append mode that the shell gave it. */
static int named_descriptor(const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    static const char *const folders[] = {"/dev/fd/", DESCRIPTOR_FOLDER};
    for (size_t i = 0; i < NPU_COUNT(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *digits = path + strlen(folders[i]);
        if (*digits && strlen(digits) < 8 && !digits[strspn(digits, "0123456789")])
            return (int)strtol(digits, NULL, 10);
    }
    return -1;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static int create(const npu_output *output, const char *name)
{
    if (!output->is_nameless)
        return open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    char descriptor[TEMPORARY_NAME_BYTES];
    snprintf(descriptor, sizeof descriptor, DESCRIPTOR_FOLDER "%d", fileno(output->stream));
    return linkat(AT_FDCWD, descriptor, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

/* Gives the nameless file a name, or else opens a new one. That is beside the final file, so that a
 * rename can put it in place. Negative on failure. */
static int make_temporary(npu_output *output)
{
    int length = folder_length(output->path);
    size_t size = (size_t)length + TEMPORARY_NAME_BYTES;
    char *name = malloc(size);
    for (int attempt = 0; name && attempt < TEMPORARY_NAME_TRIES; attempt++) {
        snprintf(name, size, "%.*s.gpnpu-%ld-%p-%d", length, output->path, (long)getpid(),
                 (void *)name, attempt);
        int result = create(output, name);
        if (result >= 0) {
            output->temporary = name;
            output->is_nameless = false;
            return result;
        }
        if (errno != EEXIST)
            break;
    }
    free(name);
    return -1;
}

/* A file without a name vanishes however the process ends. Not every file system has them. */
static int open_temporary(npu_output *output)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(output->path), output->path);
    int fd = access(DESCRIPTOR_FOLDER, F_OK) == 0
                 ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
                 : -1;
    output->is_nameless = fd >= 0;
    return fd >= 0 ? fd : make_temporary(output);
}

/* In a process whose standard streams are closed, what it prints must not land in the file. */
static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

static int open_destination(npu_output *output, const char *path)
{
    int descriptor = named_descriptor(path);
    struct stat info;
    bool exists = descriptor < 0 && stat(path, &info) == 0;
    bool replaces = exists && S_ISREG(info.st_mode);
    /* Replace what a symbolic link points to, not the link. */
    output->path = replaces ? realpath(path, NULL) : strdup(path);
    if (!output->path)
        return -1;
    if (descriptor >= 0)
        return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (exists && !replaces)
        return open(path, O_WRONLY | O_CLOEXEC);
    if (replaces && access(path, W_OK) != 0)
        return -1;
    int fd = open_temporary(output);
    if (fd >= 0 && replaces)
        fchmod(fd, info.st_mode & 0777);
    return fd;
}

npu_status npu_output_open(npu_output *out, const char *path, npu_error *err)
{
    *out = (npu_output){0};
    int fd = above_standard_streams(open_destination(out, path));
    if (fd >= 0)
        out->stream = fdopen(fd, "wb");
    if (out->stream)
        return NPU_OK;
    npu_status status = npu_fail_file(err, errno, "write", path);
    if (fd >= 0)
        close(fd);
    npu_output_abandon(out);
    return status;
}

static npu_status fail_writing(const npu_output *output, npu_error *err)
{
    /* The file did open, so its path is not at fault, whatever has set errno since. */
    int error_number = errno && !blames_path(errno) ? errno : EIO;
    return npu_fail_file(err, error_number, "write", output->path);
}

static npu_status flush(const npu_output *output, npu_error *err)
{
    bool written = !output->stream || (fflush(output->stream) == 0 && !ferror(output->stream));
    return written ? NPU_OK : fail_writing(output, err);
}

static npu_status close_stream(npu_output *output, npu_error *err)
{
    if (output->is_nameless && make_temporary(output) < 0)
        return npu_fail_file(err, errno, "write", output->path);
    FILE *stream = output->stream;
    output->stream = NULL;
    return !stream || fclose(stream) == 0 ? NPU_OK : fail_writing(output, err);
}

npu_status npu_output_close(npu_output *output, npu_error *err)
{
    NPU_TRY(flush(output, err));
    /* Staying nameless takes a descriptor. */
    if (output->is_nameless && fileno(output->stream) < MANY_DESCRIPTORS)
        return NPU_OK;
    return close_stream(output, err);
}

static npu_status put_in_place(npu_output *output, npu_error *err)
{
    NPU_TRY(close_stream(output, err));
    if (output->temporary && rename(output->temporary, output->path) != 0)
        return npu_fail_file(err, errno, "write", output->path);
    free(output->temporary);
    output->temporary = NULL;
    return NPU_OK;
}

npu_status npu_output_commit(npu_output *output, npu_error *err)
{
    npu_status status = flush(output, err);
    /* No signal ends the process while the file has its temporary name. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, status == NPU_OK ? &all : NULL, &before);
    if (status == NPU_OK)
        status = put_in_place(output, err);
    npu_output_abandon(output);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void npu_output_abandon(npu_output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (npu_output){0};
}

npu_status npu_file_write(const char *path, const void *data, size_t size, npu_error *err)
{
    npu_output output;
    NPU_TRY(npu_output_open(&output, path, err));
    if (size)
        fwrite(data, 1, size, output.stream);
    return npu_output_commit(&output, err);
}

npu_status npu_make_folder(const char *path, npu_error *err)
{
    char *parent = strdup(path);
    if (!parent)
        return npu_fail_memory(err);
    int host_failure = 0; /* of a parent, whose absence the folder itself would report instead */
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent, 0777) != 0 && !blames_path(errno))
            host_failure = errno;
        *slash = '/';
    }
    free(parent);
    if (mkdir(path, 0777) == 0)
        return NPU_OK;
    int error_number = host_failure ? host_failure : errno;
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return NPU_OK;
    return npu_fail_file(err, error_number, "create the folder", path);
}
