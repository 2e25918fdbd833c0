#include "remote/address.h"

#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

npu_address npu_address_parse(npu_scope *scope, const char *text, const char *what)
{
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : "";
    int length = colon ? (int)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    long port = strtol(digits, NULL, 10);
    if (!length || !*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX)
        npu_throw(scope, NPU_ERR_INVALID, "%s is '%s'; expected HOST:PORT, with a port up to 65535",
                  what, text);
    return (npu_address){npu_format(scope, "%.*s", length - 2 * bracketed, text + bracketed),
                         (int)port};
}

const char *npu_address_text(npu_scope *scope, npu_address address)
{
    return npu_format(scope, strchr(address.host, ':') ? "[%s]:%d" : "%s:%d", address.host,
                      address.port);
}

npu_address npu_address_of(npu_scope *scope, const struct sockaddr_storage *socket_address)
{
    char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "0";
    getnameinfo((const struct sockaddr *)socket_address, sizeof *socket_address, host, sizeof host,
                port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    return (npu_address){npu_format(scope, "%s", host), (int)strtol(port, NULL, 10)};
}

static void free_addresses(void *list)
{
    freeaddrinfo(list);
}

const struct addrinfo *npu_address_resolve(npu_scope *scope, npu_address address)
{
    struct addrinfo *list, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(address.host, npu_phrase_of("%d", address.port).text, &hints, &list);
    if (failure)
        npu_throw(scope, NPU_ERR_HOST, "cannot find the host '%s': %s", address.host,
                  gai_strerror(failure));
    if (!npu_arena_defer(scope->arena, free_addresses, list))
        npu_throw_memory(scope);
    return list;
}

bool npu_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
               IN_LOOPBACKNET;
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static const char *inherited(const char *name)
{
    const char *value = getenv(npu_phrase_of("GPNPU_%s", name).text);
    if (!value || !*value)
        value = getenv(npu_phrase_of("AIPU_TVM_%s", name).text);
    if (!value || !*value)
        value = getenv(npu_phrase_of("CPS_TVM_%s", name).text);
    return value && *value ? value : NULL;
}

npu_address npu_tracker_address(npu_scope *scope, const char *given)
{
    /* Either half may be left out: "HOST:" or ":PORT". */
    const char *colon = given ? strrchr(given, ':') : NULL;
    if (given && !colon)
        return npu_address_parse(scope, given, "the tracker");
    const char *host = colon && colon > given
                           ? npu_format(scope, "%.*s", (int)(colon - given), given)
                           : inherited("RPC_TRACKER_IP");
    const char *port = colon && colon[1] ? colon + 1 : inherited("RPC_TRACKER_PORT");
    if (!host || !port)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the tracker's %s is not known; give --tracker HOST:PORT, or set "
                  "GPNPU_RPC_TRACKER_IP and GPNPU_RPC_TRACKER_PORT",
                  host ? "port" : "host");
    return npu_address_parse(scope, npu_format(scope, "%s:%s", host, port), "the tracker");
}

const char *npu_tracker_key(npu_scope *scope, const char *given)
{
    const char *key = given && *given ? given : inherited("RPC_KEY");
    if (!key)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a tracker knows devices by key; give --key KEY, or set GPNPU_RPC_KEY");
    return npu_format(scope, "%s", key);
}
