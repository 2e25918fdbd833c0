/* The packets of GDB's remote protocol, on one connection from this machine. */
#ifndef NPU_DEBUGGER_LINK_H
#define NPU_DEBUGGER_LINK_H

#include <stdint.h>

#include "base/text.h"

enum { NPU_PACKET_BYTES = 0x4000 };

typedef struct {
    int listener, socket;              /* -1 if closed */
    int (*is_interrupted)(void *user); /* asked during each wait; or NULL */
    void *user;
    bool skips_acknowledgements;
    uint8_t received[NPU_PACKET_BYTES];
    size_t next, end;
    char packet[NPU_PACKET_BYTES + 1];
} npu_gdb_link;

/* Gives the port, which is a free one if `port` is 0. Close the link even if this throws. */
int npu_gdb_listen(npu_scope *scope, npu_gdb_link *link, int port);
void npu_gdb_accept(npu_scope *scope, npu_gdb_link *link);
void npu_gdb_close(npu_gdb_link *link);

/* The next whole packet, which lasts until the one after it. A lost connection throws. */
const char *npu_gdb_receive(npu_scope *scope, npu_gdb_link *link);
void npu_gdb_send(npu_scope *scope, npu_gdb_link *link, const char *bytes, size_t size);
/* For the debugger's console. */
void npu_gdb_print(npu_scope *scope, npu_gdb_link *link, const char *text);
/* Whether the debugger has asked a running program to stop. It does not wait. */
bool npu_gdb_wants_stop(npu_scope *scope, npu_gdb_link *link);

void npu_put_hex(npu_text *out, const void *bytes, size_t size);
/* These pass what they read. They are false if it is not there. */
bool npu_take_word(const char **text, const char *word);
bool npu_take_number(const char **text, uint32_t *number);
bool npu_take_hex(const char **text, void *bytes, size_t size);

#endif
