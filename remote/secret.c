#include "remote/secret.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { LEAST_BYTES = 16, MOST_BYTES = 1 << 20, RANDOM_BYTES = 32 };

static const char no_secret[] = "none";

static const char *own_folder(npu_scope *scope)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (config && *config == '/')
        return npu_format(scope, "%s/gpnpu", config);
    if (!home || *home != '/')
        npu_throw(scope, NPU_ERR_INVALID,
                  "there is no home folder to keep a secret in; set HOME or XDG_CONFIG_HOME, or "
                  "give --secret-file FILE");
    return npu_format(scope, "%s/.config/gpnpu", home);
}

/* Of processes that do this at once, the first one's secret stays. */
static void make_secret(npu_scope *scope, const char *path)
{
    uint8_t random[RANDOM_BYTES];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        npu_throw(scope, NPU_ERR_HOST, "the host gives no random bytes");
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < sizeof random; i++)
        npu_text_printf(&text, "%02x", random[i]);
    char *draft = npu_format(scope, "%s-XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC); /* which only its owner can read */
    bool made = fd >= 0 && dprintf(fd, "%s\n", text.data) > 0 && fsync(fd) == 0 &&
                (link(draft, path) == 0 || errno == EEXIST);
    int failure = errno;
    if (fd >= 0) {
        close(fd);
        unlink(draft);
    }
    if (!made)
        npu_check(scope, npu_fail_file(scope->err, failure, "create the secret", path));
}

static const char *own_secret_file(npu_scope *scope)
{
    const char *folder = own_folder(scope), *path = npu_format(scope, "%s/secret", folder);
    if (access(path, F_OK) != 0) {
        npu_check(scope, npu_make_folder(folder, scope->err));
        make_secret(scope, path);
    }
    struct stat about;
    if (stat(path, &about) == 0 &&
        (about.st_uid != geteuid() || about.st_mode & (S_IRWXG | S_IRWXO)))
        npu_throw(scope, NPU_ERR_INVALID,
                  "the secret in %s is open to other users; delete it, and a new one is made",
                  path);
    return path;
}

/* Editors and shells add white space. */
static npu_bytes trimmed(npu_bytes text)
{
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    for (; text.size && isspace(*text.data); text.size--)
        text.data++;
    return text;
}

npu_bytes npu_secret_find(npu_scope *scope, const char *file)
{
    const char *text = getenv("GPNPU_RPC_SECRET"), *named = getenv("GPNPU_RPC_SECRET_FILE");
    npu_bytes secret = {(const uint8_t *)text, text ? strlen(text) : 0};
    if (!file && named && *named)
        file = named;
    if (!file && !secret.size)
        file = own_secret_file(scope);
    npu_file_kind kind = {"a secret", MOST_BYTES, NULL};
    if (file)
        npu_check(scope, npu_file_map_as(&secret, file, kind, scope->arena, scope->err));
    secret = trimmed(secret);
    if (secret.size == strlen(no_secret) && memcmp(secret.data, no_secret, secret.size) == 0)
        return (npu_bytes){0};
    if (secret.size < LEAST_BYTES)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the secret in %s has %zu bytes, and needs at least %d; 'openssl rand -hex 32' "
                  "makes one",
                  file ? file : "GPNPU_RPC_SECRET", secret.size, LEAST_BYTES);
    return secret;
}
