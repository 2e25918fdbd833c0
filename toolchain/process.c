#include "toolchain/process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum { OLDEST_LLVM = 14, NEWEST_LLVM = 40, SIGNAL_STATUS = 128, OPEN_FOLDERS = 8 };
enum { FOLLOW_MICROSECONDS = 20000 };

void npu_words_add(npu_scope *scope, npu_words *words, const char *const *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(scope, words, more[i]);
}

bool npu_words_have(const npu_words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return true;
    return false;
}

const char *npu_path_word(npu_scope *scope, const char *path)
{
    return *path == '-' || *path == '@' ? npu_format(scope, "./%s", path) : path;
}

static bool is_program(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

static const char *search_path(npu_scope *scope, const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? name : NULL;
    const char *folders = getenv("PATH");
    for (const char *next = folders ? folders : "/usr/local/bin:/usr/bin"; *next;) {
        int length = (int)strcspn(next, ":");
        const char *path = npu_format(scope, "%.*s/%s", length, next, name);
        if (length && is_program(path))
            return path;
        next += length + (next[length] == ':');
    }
    return NULL;
}

const char *npu_find_program(npu_scope *scope, const char *name, const char *variable)
{
    const char *chosen = getenv(variable);
    bool is_chosen = chosen && *chosen;
    const char *path = search_path(scope, is_chosen ? chosen : name);
    if (!path && is_chosen)
        npu_throw(scope, NPU_ERR_HOST, "$%s is '%s', which is not a program", variable, chosen);
    return path;
}

const char *npu_find_tool(npu_scope *scope, const char *name, const char *variable,
                          const char *package)
{
    const char *path = npu_find_program(scope, name, variable);
    for (int version = NEWEST_LLVM; !path && version >= OLDEST_LLVM; version--)
        path = search_path(scope, npu_format(scope, "%s-%d", name, version));
    if (!path)
        npu_throw(scope, NPU_ERR_HOST,
                  "building device code needs %s %d or later, and the PATH has none; install it "
                  "(apt-get install %s), or name it in $%s",
                  name, OLDEST_LLVM, package, variable);
    return path;
}

static void close_descriptor(void *descriptor)
{
    close(*(int *)descriptor);
}

/* A file, where a pipe would have to be read while the tool runs. */
static int open_capture(npu_scope *scope)
{
    int *descriptor = NPU_NEW(scope, int, 1);
    *descriptor = memfd_create("gpnpu-tool", MFD_CLOEXEC);
    if (*descriptor < 0)
        npu_check(scope, npu_fail_file(scope->err, errno, "create", "a temporary file"));
    if (!npu_arena_defer(scope->arena, close_descriptor, descriptor))
        npu_throw_memory(scope);
    return *descriptor;
}

static npu_bytes read_capture(npu_scope *scope, int descriptor)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    uint8_t *data = npu_alloc(scope, size > 0 ? (size_t)size + 1 : 1, 1);
    ssize_t got = size > 0 ? pread(descriptor, data, (size_t)size, 0) : 0;
    return (npu_bytes){data, got > 0 ? (size_t)got : 0};
}

/* Gives an error number. */
static int spawn(pid_t *child, char *const *arguments, int output, int errors)
{
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    if (!failure)
        failure =
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!failure)
        failure = posix_spawn(child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Returns once the child has ended or been told to, and leaves it to be waited for. */
static void follow_child(pid_t child, npu_process_follower *follow, void *user)
{
    for (int64_t start = npu_now_ms();; usleep(FOLLOW_MICROSECONDS)) {
        siginfo_t ended = {0};
        if (!follow(user, npu_now_ms() - start)) {
            kill(child, SIGTERM);
            return;
        }
        if (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid)
            return;
    }
}

npu_process_result npu_process_run(npu_scope *scope, const npu_words *command)
{
    return npu_process_follow(scope, command, NULL, NULL);
}

npu_process_result npu_process_follow(npu_scope *scope, const npu_words *command,
                                      npu_process_follower *follow, void *user)
{
    char **arguments = NPU_NEW(scope, char *, command->count + 1);
    memcpy(arguments, command->items, command->count * sizeof *arguments);
    int output = open_capture(scope), errors = open_capture(scope), status = 0;
    pid_t child = 0;
    int failure = spawn(&child, arguments, output, errors);
    if (!failure && follow)
        follow_child(child, follow, user);
    while (!failure && waitpid(child, &status, 0) < 0)
        failure = errno == EINTR ? 0 : errno;
    if (failure)
        npu_throw(scope, NPU_ERR_HOST, "cannot run %s: %s", arguments[0], strerror(failure));
    return (npu_process_result){.status = WIFEXITED(status) ? WEXITSTATUS(status)
                                                            : SIGNAL_STATUS + WTERMSIG(status),
                                .output = read_capture(scope, output),
                                .errors = read_capture(scope, errors)};
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about, (void)type, (void)walk;
    remove(path);
    return 0;
}

void npu_remove_folder(void *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *npu_scratch_folder(npu_scope *scope)
{
    const char *parent = getenv("TMPDIR");
    /* lld cannot write below a '%', which it takes for the place of a random digit. */
    bool usable = parent && *parent == '/' && !strchr(parent, '%');
    char *path = npu_format(scope, "%s/gpnpu-XXXXXX", usable ? parent : "/tmp");
    if (!mkdtemp(path))
        npu_throw(scope, NPU_ERR_HOST, "cannot make the temporary folder %s: %s", path,
                  strerror(errno));
    if (!npu_arena_defer(scope->arena, npu_remove_folder, path))
        npu_throw_memory(scope);
    return path;
}
