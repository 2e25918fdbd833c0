/* A server's programs, as sealed files in memory that the process of each request inherits. */
#ifndef NPU_REMOTE_CACHE_H
#define NPU_REMOTE_CACHE_H

#include "remote/tls.h"

enum { NPU_MOST_CACHED = 256 };

typedef struct {
    npu_digest digest;
    uint64_t size;
    int fd;
} npu_cached_image;

typedef struct {
    npu_cached_image images[NPU_MOST_CACHED]; /* the least recently used first */
    size_t count;
    uint64_t bytes, most_bytes;
} npu_image_cache;

/* Leaves the cache empty, and gives the file of this image, or -1. */
int npu_cache_take(npu_image_cache *cache, const npu_digest *digest, uint64_t size);
void npu_cache_clear(npu_image_cache *cache);

/* A request's process tells the server, through a socket, of the image that it uses. */
void npu_cache_report(int socket, npu_cached_image image);
/* Takes in one report, unless the socket has none. */
bool npu_cache_accept(npu_image_cache *cache, int socket);

#endif
