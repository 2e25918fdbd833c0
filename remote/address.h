/* Network addresses as users type them, and their defaults in the environment. */
#ifndef NPU_REMOTE_ADDRESS_H
#define NPU_REMOTE_ADDRESS_H

#include <netdb.h>

#include "base/text.h"

typedef struct {
    const char *host;
    int port;
} npu_address;

/* "HOST:PORT" or "[IPV6]:PORT". A message calls it `what`. */
npu_address npu_address_parse(npu_scope *scope, const char *text, const char *what);
const char *npu_address_text(npu_scope *scope, npu_address address);
npu_address npu_address_of(npu_scope *scope, const struct sockaddr_storage *socket_address);

/* At least one. They last as long as the scope's arena. */
const struct addrinfo *npu_address_resolve(npu_scope *scope, npu_address address);
bool npu_is_loopback(const struct sockaddr *address);

/* What is given, or else what the environment says. They throw if there is neither. */
npu_address npu_tracker_address(npu_scope *scope, const char *given);
const char *npu_tracker_key(npu_scope *scope, const char *given);

#endif
