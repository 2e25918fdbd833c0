#include "prof/store/lock_wait.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* Writers take turns, and thousands may be in line. A reader that takes long has been left open. */
enum { WRITER_MS = 10 * 60 * 1000, READER_MS = 10 * 1000 };
/* An ordinary turn is over before a Ctrl-C is heeded, and long before anything is said. */
enum { MOMENT_MS = 100, SILENT_MS = 2000, DOUBLINGS = 6 };

/* Of a line of /proc/locks, such as "1: POSIX  ADVISORY  READ 812 fe:00:1095 0 9"; or 0. */
static long owner_of(const char *line, const char *kind, const struct stat *file)
{
    const char *found = strstr(line, kind);
    if (!found || !strstr(found, npu_phrase_of(":%llu ", (unsigned long long)file->st_ino).text))
        return 0;
    return strtol(found + strlen(kind), NULL, 10);
}

/* To ask by fcntl would take a descriptor, and closing that drops all of this process's locks. */
static long find_holder(const char *path, bool is_reader)
{
    struct stat file;
    FILE *locks = stat(path, &file) == 0 ? fopen("/proc/locks", "re") : NULL;
    if (!locks)
        return 0;
    long holder = 0;
    for (char line[256]; holder <= 0 && fgets(line, sizeof line, locks);) {
        long owner = owner_of(line, is_reader ? " READ " : " WRITE ", &file);
        holder = owner == getpid() ? 0 : owner;
    }
    fclose(locks);
    return holder;
}

static npu_phrase describe_holder(const npu_lock_wait *wait)
{
    long holder = find_holder(wait->path, wait->reader_ms > 0);
    FILE *file = holder > 0 ? fopen(npu_phrase_of("/proc/%ld/comm", holder).text, "re") : NULL;
    if (!file)
        return npu_phrase_of("a connection in this process or on another machine");
    char name[32] = "";
    size_t size = fread(name, 1, sizeof name - 1, file), length = 0;
    fclose(file);
    while (length < size && name[length] >= ' ' && name[length] <= '~')
        length++;
    return npu_phrase_of("process %ld (%.*s)", holder, (int)length, name);
}

static bool is_stopped_by_listener(npu_lock_wait *wait)
{
    int waited_ms = wait->writer_ms + wait->reader_ms;
    if (!wait->listener.call || waited_ms < MOMENT_MS)
        return false;
    if (wait->is_announced || waited_ms < SILENT_MS)
        return wait->listener.call(wait->listener.user, NULL);
    wait->is_announced = true;
    char notice[1024];
    snprintf(notice, sizeof notice, "waiting for %s, which is %s the store '%s'",
             describe_holder(wait).text, wait->reader_ms ? "reading" : "writing to", wait->path);
    return wait->listener.call(wait->listener.user, notice);
}

static int wait_a_little(void *user, int tries)
{
    npu_lock_wait *wait = user;
    /* SQLite takes this for a lock that someone holds. */
    if (errno == ENOLCK)
        wait->outcome = NPU_WAIT_NO_LOCKS;
    if (wait->outcome != NPU_WAIT_GOES_ON)
        return false;
    int sleep_ms = tries < DOUBLINGS ? 1 << tries : 1 << DOUBLINGS;
    sqlite3_sleep(sleep_ms);
    bool has_turn = sqlite3_txn_state(wait->db, "main") == SQLITE_TXN_WRITE;
    *(has_turn ? &wait->reader_ms : &wait->writer_ms) += sleep_ms;
    if (is_stopped_by_listener(wait))
        wait->outcome = NPU_WAIT_INTERRUPTED;
    else if (wait->writer_ms > WRITER_MS ||
             wait->reader_ms > (wait->reader_stays ? MOMENT_MS : READER_MS))
        wait->outcome = NPU_WAIT_TIMED_OUT;
    return wait->outcome == NPU_WAIT_GOES_ON;
}

void npu_lock_wait_begin(npu_lock_wait *wait, sqlite3 *db)
{
    *wait = (npu_lock_wait){wait->path, wait->listener, wait->reader_stays, .db = db};
    sqlite3_busy_handler(db, wait_a_little, wait);
    errno = 0;
}

npu_status npu_lock_wait_explain(npu_lock_wait *wait, npu_error *err)
{
    int code = sqlite3_extended_errcode(wait->db);
    if (wait->outcome == NPU_WAIT_NO_LOCKS || code == SQLITE_IOERR_LOCK ||
        code == SQLITE_IOERR_RDLOCK)
        return npu_fail(err, NPU_ERR_HOST,
                        "its file system has no working locks, which a store needs; keep it on a "
                        "local disk, with --db or $GPNPU_DB");
    if (wait->outcome == NPU_WAIT_INTERRUPTED)
        return npu_fail(err, NPU_ERR_INTERRUPTED, "interrupted while waiting for it");
    if (wait->outcome != NPU_WAIT_TIMED_OUT)
        return err->status;
    wait->reader_stays = wait->reader_ms > 0;
    return npu_fail(err, NPU_ERR_HOST, "%s keeps %s it; end that query or transaction",
                    describe_holder(wait).text, wait->reader_ms ? "reading" : "writing to");
}
