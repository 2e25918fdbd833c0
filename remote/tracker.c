#include "remote/tracker.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/json.h"

enum { MAGIC = 0x2F271, MOST_REPLY_BYTES = 1 << 22, MOST_LISTED_BYTES = 1000 };
enum { PUT = 3, REQUEST = 4, UPDATE_INFO = 5, SUMMARY = 6, PENDING_MATCH_KEYS = 7 };

static const char server_prefix[] = "server:";

static void send_word(npu_scope *scope, npu_connection *tracker, uint32_t word)
{
    npu_connection_send(scope, tracker, &(uint32_t){htole32(word)}, sizeof word);
}

static uint32_t receive_word(npu_scope *scope, npu_connection *tracker)
{
    uint32_t word;
    npu_connection_receive(scope, tracker, &word, sizeof word);
    return le32toh(word);
}

static const char *quoted(npu_scope *scope, const char *string)
{
    npu_text text = {.scope = scope};
    npu_json_put_string(&(npu_json_writer){.text = &text}, NULL, string);
    return text.data;
}

static void say(npu_scope *scope, npu_connection *tracker, const char *json)
{
    send_word(scope, tracker, (uint32_t)strlen(json));
    npu_connection_send(scope, tracker, json, strlen(json));
}

static const cJSON *hear(npu_scope *scope, npu_connection *tracker)
{
    uint32_t size = receive_word(scope, tracker);
    if (size > MOST_REPLY_BYTES)
        npu_connection_malformed(scope, tracker);
    char *bytes = npu_alloc(scope, size, 1);
    npu_connection_receive(scope, tracker, bytes, size);
    const cJSON *reply;
    if (npu_json_parse(&reply, bytes, size, scope->arena, scope->err) != NPU_OK)
        npu_connection_malformed(scope, tracker);
    return reply;
}

static const cJSON *ask(npu_scope *scope, npu_connection *tracker, const char *json)
{
    say(scope, tracker, json);
    return hear(scope, tracker);
}

static void tell(npu_scope *scope, npu_connection *tracker, const char *json)
{
    if (cJSON_GetNumberValue(ask(scope, tracker, json)) != 0)
        npu_throw(scope, NPU_ERR_HOST, "%s refused this server", tracker->peer);
}

npu_connection *npu_tracker_connect(npu_scope *scope, npu_address tracker, int64_t patience_ms,
                                    const gpnpu_options *options)
{
    const char *peer = npu_format(scope, "the tracker %s", npu_address_text(scope, tracker));
    npu_connection *connection = npu_connection_new(scope, peer, options);
    connection->patience_ms = patience_ms;
    npu_connection_connect(scope, connection, tracker, true);
    send_word(scope, connection, MAGIC);
    if (receive_word(scope, connection) != MAGIC)
        npu_throw(scope, NPU_ERR_HOST, "%s does not answer as TVM's RPC tracker does", peer);
    return connection;
}

npu_pool_state npu_tracker_survey(npu_scope *scope, npu_connection *tracker, const char *key)
{
    const cJSON *reply = ask(scope, tracker, npu_phrase_of("[%d]", SUMMARY).text), *server;
    const cJSON *summary = cJSON_GetArrayItem(reply, 1);
    const cJSON *queues = cJSON_GetObjectItem(summary, "queue_info");
    npu_text others = {.scope = scope};
    cJSON_ArrayForEach(server, cJSON_GetObjectItem(summary, "server_info"))
    {
        const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(server, "key"));
        if (!name || strncmp(name, server_prefix, strlen(server_prefix)) != 0)
            continue;
        name += strlen(server_prefix);
        if (strcmp(name, key) == 0)
            return (npu_pool_state){.has_server = true, .is_known = true};
        const char *listed = npu_format(scope, "'%s'", name);
        if (others.size < MOST_LISTED_BYTES && !strstr(npu_text_string(&others), listed))
            npu_text_printf(&others, "%s%s", others.size ? ", " : "", listed);
    }
    return (npu_pool_state){.is_known = cJSON_GetObjectItemCaseSensitive(queues, key) != NULL,
                            .other_keys = others.size ? others.data : "none"};
}

npu_address npu_tracker_request(npu_scope *scope, npu_connection *tracker, const char *key,
                                int64_t wait_ms)
{
    say(scope, tracker, npu_format(scope, "[%d, %s, \"\", 1]", REQUEST, quoted(scope, key)));
    tracker->patience_ms = wait_ms;
    tracker->peer = npu_format(scope, "%s, asked for a free '%s',", tracker->peer, key);
    const cJSON *grant = cJSON_GetArrayItem(hear(scope, tracker), 1);
    const char *host = cJSON_GetStringValue(cJSON_GetArrayItem(grant, 0));
    double port = cJSON_GetNumberValue(cJSON_GetArrayItem(grant, 1));
    if (!host || !(port >= 1 && port <= UINT16_MAX))
        npu_connection_malformed(scope, tracker);
    return (npu_address){host, (int)port};
}

void npu_tracker_register(npu_scope *scope, npu_connection *tracker, const char *key,
                          npu_address server)
{
    tell(scope, tracker,
         npu_format(scope, "[%d, {\"key\": %s, \"addr\": [%s, %d]}]", UPDATE_INFO,
                    quoted(scope, npu_format(scope, "%s%s", server_prefix, key)),
                    quoted(scope, server.host), server.port));
}

void npu_tracker_offer(npu_scope *scope, npu_connection *tracker, const char *key,
                       npu_address server, int64_t places)
{
    const cJSON *pending = ask(scope, tracker, npu_phrase_of("[%d]", PENDING_MATCH_KEYS).text);
    for (int64_t held = cJSON_GetArraySize(pending); held < places; held++) {
        uint64_t random;
        if (getrandom(&random, sizeof random, 0) != sizeof random)
            npu_throw(scope, NPU_ERR_HOST, "the host gives no random bytes");
        const char *match_key = npu_format(scope, "%s:%" PRIu64, key, random);
        tell(scope, tracker,
             npu_format(scope, "[%d, %s, [%d, %s], %s]", PUT, quoted(scope, key), server.port,
                        quoted(scope, match_key), quoted(scope, server.host)));
    }
}
