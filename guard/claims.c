#include "guard/claims.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guard/guard.h"
#include "guard/output_folder.h"

enum { MOST_LINKS = 40 };

/* As realpath, for a path of which the end may not exist yet. */
static const char *place_of(npu_scope *scope, const char *path, int links_left)
{
    char found[PATH_MAX];
    if (realpath(path, found))
        return npu_format(scope, "%s", found);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (strcmp(path, ".") == 0 || slash == path || strlen(path) >= PATH_MAX)
        return path;
    const char *folder = place_of(
        scope, slash ? npu_format(scope, "%.*s", (int)(slash - path), path) : ".", links_left);
    ssize_t length = links_left ? readlink(path, found, sizeof found) : 0;
    if (length > 0)
        return place_of(scope,
                        npu_format(scope, "%s%s%.*s", *found == '/' ? "" : folder,
                                   *found == '/' ? "" : "/", (int)length, found),
                        links_left - 1);
    if (strcmp(name, "..") == 0 && strchr(folder, '/'))
        return npu_format(scope, "%.*s", (int)(strrchr(folder, '/') - folder), folder);
    return !*name || strcmp(name, ".") == 0 ? folder : npu_format(scope, "%s/%s", folder, name);
}

static bool covers(npu_scope *scope, const npu_destination *claim, const char *place)
{
    size_t length = strlen(claim->place);
    if (claim->kind == GPNPU_OUTPUT_STORE)
        place = npu_database_of(scope, place);
    if (strncmp(place, claim->place, length) != 0)
        return false;
    return !place[length] || (claim->kind == GPNPU_OUTPUT_FOLDER && place[length] == '/' &&
                              npu_is_output_folder_name(place + length + 1));
}

void npu_guard_claim(npu_scope *scope, npu_destinations *claims, const npu_sources *sources,
                     gpnpu_output_kind kind, const char *path)
{
    if (kind == GPNPU_OUTPUT_FILE)
        npu_guard_file(scope, sources, path);
    else if (kind == GPNPU_OUTPUT_FOLDER)
        npu_guard_output_folder(scope, sources, path);
    else if (kind != GPNPU_OUTPUT_STORE) /* which refuses any other file itself */
        npu_throw(scope, NPU_ERR_INVALID, "%d is not a gpnpu_output_kind", (int)kind);
    struct stat about;
    if (strcmp(path, "-") == 0 ||
        (stat(path, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)))
        return;
    npu_destination claim = {kind, npu_format(scope, "%s", path), NULL};
    claim.place = place_of(scope, claim.path, MOST_LINKS);
    for (const npu_destination *other = claims->items; other != NPU_END(*claims); other++)
        if (covers(scope, other, claim.place) || covers(scope, &claim, other->place))
            npu_refuse_to_replace(
                scope, path, other->kind == GPNPU_OUTPUT_STORE ? "the store" : "another output",
                other->path);
    NPU_PUSH(scope, claims, claim);
}
