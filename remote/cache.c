#include "remote/cache.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The cache's count if it has none. */
static size_t find(const npu_image_cache *cache, const npu_digest *digest)
{
    size_t i = 0;
    while (i < cache->count && memcmp(&cache->images[i].digest, digest, sizeof *digest) != 0)
        i++;
    return i;
}

static int withdraw(npu_image_cache *cache, size_t place)
{
    npu_cached_image *image = &cache->images[place];
    int fd = image->fd;
    cache->bytes -= image->size;
    memmove(image, image + 1, (--cache->count - place) * sizeof *image);
    return fd;
}

void npu_cache_clear(npu_image_cache *cache)
{
    while (cache->count)
        close(withdraw(cache, cache->count - 1));
}

int npu_cache_take(npu_image_cache *cache, const npu_digest *digest, uint64_t size)
{
    size_t place = find(cache, digest);
    int fd =
        place < cache->count && cache->images[place].size == size ? withdraw(cache, place) : -1;
    npu_cache_clear(cache);
    return fd;
}

static void add(npu_image_cache *cache, npu_cached_image image)
{
    size_t place = find(cache, &image.digest);
    if (place < cache->count)
        close(withdraw(cache, place));
    if (image.size > cache->most_bytes) {
        close(image.fd);
        return;
    }
    while (cache->count == NPU_MOST_CACHED || cache->bytes + image.size > cache->most_bytes)
        close(withdraw(cache, 0));
    cache->images[cache->count++] = image;
    cache->bytes += image.size;
}

typedef struct {
    struct msghdr message;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} report;

static void prepare(report *out, npu_cached_image *image)
{
    *out = (report){.message = {.msg_iov = &out->body,
                                .msg_iovlen = 1,
                                .msg_control = out->control,
                                .msg_controllen = sizeof out->control},
                    .body = {image, offsetof(npu_cached_image, fd)}};
}

void npu_cache_report(int socket, npu_cached_image image)
{
    report out;
    prepare(&out, &image);
    struct cmsghdr *rights = (struct cmsghdr *)out.control;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &image.fd, sizeof(int));
    /* If it is lost, the next client only uploads again. */
    sendmsg(socket, &out.message, MSG_NOSIGNAL);
}

bool npu_cache_accept(npu_image_cache *cache, int socket)
{
    report in;
    npu_cached_image image = {0};
    prepare(&in, &image);
    if (recvmsg(socket, &in.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&in.message);
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
        memcpy(&image.fd, CMSG_DATA(rights), sizeof(int));
        add(cache, image);
    }
    return true;
}
