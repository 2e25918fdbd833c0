#include "debugger/link.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/math.h"

enum { POLL_MS = 50, STOP_REQUEST = 3, ESCAPE_BITS = 0x20, CONSOLE_BYTES = 1024 };

int npu_gdb_listen(npu_scope *scope, npu_gdb_link *link, int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    link->socket = -1;
    link->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link->listener < 0 ||
        setsockopt(link->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(link->listener, (struct sockaddr *)&address, size) != 0 ||
        listen(link->listener, 1) != 0 ||
        getsockname(link->listener, (struct sockaddr *)&address, &size) != 0)
        npu_throw(scope, NPU_ERR_HOST, "cannot wait for a debugger on port %d: %m", port);
    return ntohs(address.sin_port);
}

static void wait_for(npu_scope *scope, const npu_gdb_link *link, int fd, short events)
{
    while (poll(&(struct pollfd){fd, events, 0}, 1, POLL_MS) <= 0)
        if (link->is_interrupted && link->is_interrupted(link->user))
            npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted while waiting for the debugger");
}

void npu_gdb_accept(npu_scope *scope, npu_gdb_link *link)
{
    wait_for(scope, link, link->listener, POLLIN);
    link->socket = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (link->socket < 0)
        npu_throw(scope, NPU_ERR_HOST, "cannot accept the debugger: %m");
    setsockopt(link->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    close(link->listener);
    link->listener = -1;
}

void npu_gdb_close(npu_gdb_link *link)
{
    if (link->listener >= 0)
        close(link->listener);
    if (link->socket >= 0)
        close(link->socket);
    link->listener = link->socket = -1;
}

static size_t transferred(npu_scope *scope, npu_gdb_link *link, ssize_t count)
{
    if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)))
        return (size_t)npu_max(count, 0);
    npu_gdb_close(link);
    npu_throw(scope, NPU_ERR_HOST, "the debugger's connection was lost, so the run ends here");
}

static bool has_byte(npu_scope *scope, npu_gdb_link *link)
{
    if (link->next == link->end) {
        link->next = link->end = 0;
        link->end =
            transferred(scope, link, recv(link->socket, link->received, NPU_PACKET_BYTES, 0));
    }
    return link->next < link->end;
}

static char next_byte(npu_scope *scope, npu_gdb_link *link)
{
    while (!has_byte(scope, link))
        wait_for(scope, link, link->socket, POLLIN);
    return (char)link->received[link->next++];
}

static void send_bytes(npu_scope *scope, npu_gdb_link *link, const char *bytes, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        wait_for(scope, link, link->socket, POLLOUT);
        sent +=
            transferred(scope, link, send(link->socket, bytes + sent, size - sent, MSG_NOSIGNAL));
    }
}

/* False for one that is damaged or too long. */
static bool read_packet(npu_scope *scope, npu_gdb_link *link)
{
    while (next_byte(scope, link) != '$') {
    }
    size_t size = 0;
    uint8_t sum = 0, stated;
    for (char byte; (byte = next_byte(scope, link)) != '#';) {
        link->packet[npu_min((int64_t)size++, NPU_PACKET_BYTES)] = byte;
        sum += (uint8_t)byte;
        if (byte == '$') /* the last one was cut short */
            size = sum = 0;
    }
    link->packet[npu_min((int64_t)size, NPU_PACKET_BYTES)] = '\0';
    char digits[3] = {next_byte(scope, link)};
    digits[1] = next_byte(scope, link);
    return npu_take_hex(&(const char *){digits}, &stated, 1) && stated == sum &&
           size <= NPU_PACKET_BYTES;
}

const char *npu_gdb_receive(npu_scope *scope, npu_gdb_link *link)
{
    for (;;) {
        bool whole = read_packet(scope, link);
        if (!link->skips_acknowledgements)
            send_bytes(scope, link, whole ? "+" : "-", 1);
        if (whole)
            return link->packet;
        if (link->skips_acknowledgements)
            npu_gdb_send(scope, link, "E01", 3);
    }
}

void npu_gdb_send(npu_scope *scope, npu_gdb_link *link, const char *bytes, size_t size)
{
    npu_text packet = {.scope = scope};
    npu_text_put(&packet, "$");
    for (const char *byte = bytes; byte < bytes + size; byte++) {
        if (*byte && strchr("$#}*", *byte))
            npu_text_printf(&packet, "}%c", *byte ^ ESCAPE_BITS);
        else
            npu_text_append(&packet, byte, 1);
    }
    uint8_t sum = 0;
    for (size_t i = 1; i < packet.size; i++)
        sum += (uint8_t)packet.data[i];
    npu_text_printf(&packet, "#%02x", sum);
    send_bytes(scope, link, packet.data, packet.size);
}

void npu_gdb_print(npu_scope *scope, npu_gdb_link *link, const char *text)
{
    for (size_t size; (size = strnlen(text, CONSOLE_BYTES)); text += size) {
        npu_text packet = {.scope = scope};
        npu_text_put(&packet, "O");
        npu_put_hex(&packet, text, size);
        npu_gdb_send(scope, link, packet.data, packet.size);
    }
}

bool npu_gdb_wants_stop(npu_scope *scope, npu_gdb_link *link)
{
    while (has_byte(scope, link))
        if (link->received[link->next++] == STOP_REQUEST)
            return true;
    return false;
}

void npu_put_hex(npu_text *out, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        npu_text_printf(out, "%02x", ((const uint8_t *)bytes)[i]);
}

bool npu_take_word(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

bool npu_take_number(const char **text, uint32_t *number)
{
    char *end;
    if (!isxdigit((unsigned char)**text))
        return false;
    unsigned long long value = strtoull(*text, &end, 16);
    *text = end;
    *number = (uint32_t)value;
    return value <= UINT32_MAX;
}

bool npu_take_hex(const char **text, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++, *text += 2) {
        const char *at = *text;
        if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1]))
            return false;
        ((uint8_t *)bytes)[i] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    }
    return true;
}
