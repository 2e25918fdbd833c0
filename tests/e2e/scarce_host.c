/* Preloaded, this makes the host refuse one request of a kind, or all from one on.
 *
 *   SCARCE_KIND   memory, disk or tasks
 *   SCARCE_FIRST  the first request to refuse, counting from 0
 *   SCARCE_COUNT  how many to refuse
 *   SCARCE_LOG    a file that gets the address of each request's caller
 *
 * It leaves alone the programs that this one starts. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *scarce_kind = "";
static long first, count;
static int log_file = -1;
static atomic_long requests;

__attribute__((constructor)) static void read_settings(void)
{
    unsetenv("LD_PRELOAD");
    if (getenv("SCARCE_LOG"))
        log_file = open(getenv("SCARCE_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    first = atol(getenv("SCARCE_FIRST"));
    count = atol(getenv("SCARCE_COUNT"));
    scarce_kind = getenv("SCARCE_KIND");
}

static bool refuses(const char *kind, int reason, void *caller)
{
    if (strcmp(kind, scarce_kind) != 0)
        return false;
    if (log_file >= 0 && write(log_file, &caller, sizeof caller) < 0)
        abort();
    long index = requests++;
    if (index < first || index - first >= count)
        return false;
    errno = reason;
    return true;
}

#define NO_MEMORY refuses("memory", ENOMEM, __builtin_return_address(0))
#define NO_DISK refuses("disk", ENOSPC, __builtin_return_address(0))
#define NO_TASK refuses("tasks", EAGAIN, __builtin_return_address(0))
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* dlsym itself allocates, so these go by glibc's second names. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

void *malloc(size_t size)
{
    return NO_MEMORY ? NULL : __libc_malloc(size);
}

void *calloc(size_t items, size_t size)
{
    return NO_MEMORY ? NULL : __libc_calloc(items, size);
}

void *realloc(void *old, size_t size)
{
    return size && NO_MEMORY ? NULL : __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return NO_MEMORY ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    return NO_MEMORY || !(*out = __libc_memalign(alignment, size)) ? ENOMEM : 0;
}

void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset)
{
    return NO_MEMORY ? MAP_FAILED : REAL(mmap)(at, size, protection, flags, file, offset);
}

/* The C library's streams write past these. A limit on the size of files reaches them. */
#define OPEN(name)                                                                                 \
    int name(const char *path, int flags, ...)                                                     \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;                                  \
        va_end(rest);                                                                              \
        bool creates = flags & O_CREAT && access(path, F_OK) != 0;                                 \
        return creates && NO_DISK ? -1 : REAL(name)(path, flags, mode);                            \
    }
OPEN(open)
OPEN(open64)

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return NO_DISK ? -1 : REAL(pwrite)(file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    return NO_DISK ? -1 : REAL(pwrite64)(file, bytes, size, offset);
}

int fdatasync(int file)
{
    return NO_DISK ? -1 : REAL(fdatasync)(file);
}

int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) != 0 && NO_DISK ? -1 : REAL(mkdir)(path, mode);
}

char *mkdtemp(char *pattern)
{
    return NO_DISK ? NULL : REAL(mkdtemp)(pattern);
}

int rename(const char *from, const char *to)
{
    return NO_DISK ? -1 : REAL(rename)(from, to);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *user)
{
    return NO_TASK ? EAGAIN : REAL(pthread_create)(thread, attributes, body, user);
}

int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const variables[])
{
    return NO_TASK ? EAGAIN
                   : REAL(posix_spawn)(child, path, actions, attributes, arguments, variables);
}
