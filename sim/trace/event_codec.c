/* Each event is coded against those before it in its run, at whose start all is zero:
 *
 *   u8      its kind, plus SAME_OPERANDS
 *   u32     the register written and four read, 6 bits each from bit 0; then the step
 *   5 x u8  on lanes: the PEs' register written, three read, and the predicate
 *   signed  the distance in bytes from the previous pc, if the step is 0
 *           what put_operands and put_pace write, unless it is the same
 *
 * Version 1 lacks the PEs' registers and the pace. */
#include "sim/trace/event_codec.h"

#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "hw/hw.h"
#include "hw/passage.h"
#include "hw/scalar_run.h"
#include "mem/requests.h"

enum {
    SAME_OPERANDS = 0x80, /* as the latest event of this kind; or-ed into the kind */
    REGISTER_BITS = 6,
    REGISTER_MASK = (1 << REGISTER_BITS) - 1,
    STEP_SHIFT = 5 * REGISTER_BITS, /* words from the previous pc, 1 to 3; 0 if a varint follows */
    HEAD_BYTES = 5,
    LANE_BYTES = 5, /* a lane instruction's registers in the PEs */
    LANE_HEAD_BYTES = HEAD_BYTES + LANE_BYTES,
    PASSAGE_BYTES = 13,
    BATCH = 256,
};

_Static_assert(NPU_EVENT_LANE_INT == 7 && NPU_EVENT_DMA_LOAD == 18 && NPU_EVENT_EXIT == 26,
               "traces store these numbers, so new kinds go at the end");

_Static_assert((int)NPU_MOST_PASSAGE_EVENTS <= BATCH, "a passage is decoded as one batch");

static bool has_operands(unsigned kind)
{
    return kind > NPU_EVENT_JUMP && kind != NPU_EVENT_EXIT;
}

static bool has_work(unsigned kind)
{
    return kind >= NPU_EVENT_LANE_INT && kind <= NPU_EVENT_DRAIN;
}

/* A wave's fields are all alike, and are stored in their order. */
typedef union {
    npu_wave_work wave;
    uint16_t fields[sizeof(npu_wave_work) / sizeof(uint16_t)];
} wave_fields;

static bool same_operands(const npu_event *a, const npu_event *b)
{
    if (npu_has_descriptor(a->kind) &&
        (a->descriptor_line != b->descriptor_line ||
         memcmp(&a->decoding, &b->decoding, sizeof a->decoding) != 0))
        return false;
    if (has_work(a->kind))
        return (npu_runs_on_lanes(a->kind) || a->dtype == b->dtype) &&
               /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
               !memcmp(&a->work, &b->work, sizeof a->work);
    if (npu_is_transfer(a->kind))
        return !memcmp(&a->dma, &b->dma, sizeof a->dma) &&
               (!npu_has_descriptor(a->kind) ||
                !memcmp(&a->ocm_side, &b->ocm_side, sizeof a->ocm_side));
    if (a->kind == NPU_EVENT_WAVE)
        return !memcmp(&a->wave, &b->wave, sizeof a->wave);
    return a->value == b->value;
}

static void put_operands(npu_writer *writer, const npu_event *event, const npu_event *latest)
{
    if (has_work(event->kind)) {
        npu_put_u8(writer, npu_runs_on_lanes(event->kind) ? 0 : event->dtype);
        npu_put_varint(writer, event->work.steps);
        npu_put_varint(writer, event->work.bus_cycles);
        npu_put_varint(writer, event->work.ocm_bytes);
        npu_put_varint(writer, event->work.active_pes);
        npu_put_varint(writer, event->work.operations);
        npu_put_varint(writer, event->work.lrm_bytes);
    } else if (npu_is_transfer(event->kind)) {
        npu_put_signed(writer, (int64_t)(event->dma.address - latest->dma.address));
        npu_put_varint(writer, event->dma.run_bytes);
        npu_put_varint(writer, event->dma.region);
        for (int d = 0; d < NPU_DMA_DIMS; d++) {
            npu_put_varint(writer, event->dma.count[d]);
            npu_put_varint(writer, event->dma.stride[d]);
        }
    } else if (event->kind == NPU_EVENT_WAVE) {
        wave_fields all = {event->wave};
        for (size_t i = 0; i < NPU_COUNT(all.fields); i++)
            npu_put_varint(writer, all.fields[i]);
    } else {
        npu_put_varint(writer, event->value);
    }
}

static bool is_stream(unsigned kind)
{
    return kind == NPU_EVENT_MAC || kind == NPU_EVENT_REQUANT;
}

/* The operands that version 1 lacks. */
static void put_pace(npu_writer *writer, const npu_event *event, const npu_event *latest)
{
    const npu_work *work = &event->work;
    if (event->kind == NPU_EVENT_LANE_LINK)
        npu_put_varint(writer, work->link.float_levels);
    if (!npu_has_descriptor(event->kind))
        return;
    npu_put_bytes(writer, &event->decoding, sizeof event->decoding);
    npu_put_signed(writer, (int32_t)(event->descriptor_line - latest->descriptor_line));
    if (is_stream(event->kind)) {
        const npu_stream_pace *pace = &work->stream;
        npu_put_varint(writer, pace->entries);
        npu_put_varint(writer, pace->fetch_cycles);
        npu_put_varint(writer, (uint32_t)pace->scalings << 8 | pace->repeats);
        npu_put_u32(writer, pace->sums | pace->round << 8 | pace->chain << 16 | pace->widens << 23 |
                                (uint32_t)pace->locate << 24 | (uint32_t)pace->is_serial << 31);
    } else if (has_work(event->kind)) {
        npu_put_varint(writer, work->flow.locate);
        npu_put_varint(writer, work->flow.tail);
        npu_put_varint(writer, work->flow.indexed_items);
    } else {
        npu_put_varint(writer, event->ocm_side.segments);
        npu_put_varint(writer, event->ocm_side.rows);
    }
}

static void put_event(npu_writer *writer, npu_event_history *history, const npu_event *event)
{
    uint32_t distance = event->pc - history->pc;
    uint32_t step = distance % 4 == 0 && distance <= 12 ? distance / 4 : 0;
    uint32_t packed = event->writes | step << STEP_SHIFT;
    for (int i = 0; i < 4; i++)
        packed |= (uint32_t)event->reads[i] << REGISTER_BITS * (i + 1);
    npu_event *latest = &history->latest[event->kind];
    bool same = has_operands(event->kind) && same_operands(event, latest);

    npu_put_u8(writer, event->kind | (same ? SAME_OPERANDS : 0));
    npu_put_u32(writer, packed);
    if (npu_runs_on_lanes(event->kind)) {
        npu_put_bytes(writer, event->lane_registers, sizeof event->lane_registers);
        npu_put_u8(writer, event->predicate);
    }
    if (!step)
        npu_put_signed(writer, (int32_t)distance);
    history->pc = event->pc;
    if (has_operands(event->kind) && !same) {
        put_operands(writer, event, latest);
        put_pace(writer, event, latest);
        *latest = *event;
    }
}

/* False if the host has no room. */
static bool put_passage(npu_event_encoder *encoder, const npu_event *event)
{
    const npu_passage *passage = npu_passage_of(event);
    if (!npu_id_map_find(&encoder->passages, passage->hash)) {
        size_t bytes = npu_passage_bytes(passage->count);
        void *copy = npu_id_map_add(&encoder->passages, passage->hash, bytes);
        if (!copy)
            return false;
        memcpy(copy, passage, bytes);
    }
    npu_put_u8(&encoder->bytes, NPU_EVENT_PASSAGE);
    npu_put_u32(&encoder->bytes, event->pc);
    npu_put_u64(&encoder->bytes, passage->hash);
    encoder->history.pc = event->pc + (uint32_t)passage->count * NPU_LANE_INSTRUCTION_BYTES - 4;
    return true;
}

static npu_status encode_for(void *encoder, const npu_event *events, size_t count, npu_error *err)
{
    return npu_events_encode(encoder, events, count, err);
}

npu_status npu_events_encode(npu_event_encoder *encoder, const npu_event *events, size_t count,
                             npu_error *err)
{
    for (const npu_event *event = events; event < events + count; event++) {
        if (event->kind == NPU_EVENT_PASSAGE) {
            if (!put_passage(encoder, event))
                return npu_fail_memory(err);
            continue;
        }
        if (event->kind == NPU_EVENT_SCALAR_RUN) {
            NPU_TRY(npu_spell_out_run(event, encode_for, encoder, err));
            continue;
        }
        if (event->kind >= NPU_EVENT_KINDS || !npu_event_registers_exist(event))
            return npu_fail(err, NPU_ERR_INVALID, "an event's kind or register does not exist");
        put_event(&encoder->bytes, &encoder->history, event);
        encoder->stream_steps += is_stream(event->kind) ? event->work.steps : 0;
    }
    return encoder->bytes.failed ? npu_fail_memory(err) : NPU_OK;
}

void npu_event_encoder_free(npu_event_encoder *encoder)
{
    npu_writer_free(&encoder->bytes);
    npu_id_map_free(&encoder->passages);
    encoder->stream_steps = 0;
    encoder->history = (npu_event_history){0};
}

/* Most of a replay's numbers have one or two bytes, and are not worth a call. `most` is at least
 * 2^14. */
static inline uint64_t get_number(npu_reader *reader, uint64_t most)
{
    const uint8_t *next = reader->next;
    if (reader->left < 2 || next[0] & next[1] & 0x80)
        return npu_get_bounded(reader, most);
    size_t more = next[0] >> 7;
    reader->next += 1 + more;
    reader->left -= 1 + more;
    return (next[0] & 0x7fu) | (next[1] << 7 & -more);
}

static inline uint32_t get_word(npu_reader *reader)
{
    return (uint32_t)get_number(reader, UINT32_MAX);
}

static void update_operands(npu_reader *reader, unsigned kind, npu_event *latest)
{
    if (has_work(kind)) {
        latest->dtype = npu_get_u8(reader);
        latest->work.steps = get_word(reader);
        latest->work.bus_cycles = get_word(reader);
        latest->work.ocm_bytes = get_word(reader);
        latest->work.active_pes = get_word(reader);
        latest->work.operations = npu_get_varint(reader);
        latest->work.lrm_bytes = npu_get_varint(reader);
    } else if (npu_is_transfer(kind)) {
        latest->dma.address += (uint64_t)npu_get_signed(reader);
        latest->dma.run_bytes = get_word(reader);
        latest->dma.region = get_word(reader);
        for (int d = 0; d < NPU_DMA_DIMS; d++) {
            latest->dma.count[d] = get_word(reader);
            latest->dma.stride[d] = get_word(reader);
        }
    } else if (kind == NPU_EVENT_WAVE) {
        wave_fields all;
        for (size_t i = 0; i < NPU_COUNT(all.fields); i++)
            all.fields[i] = (uint16_t)get_number(reader, UINT16_MAX);
        latest->wave = all.wave;
    } else {
        latest->value = get_word(reader);
    }
}

static void update_pace(npu_reader *reader, unsigned kind, npu_event *latest)
{
    npu_work *work = &latest->work;
    if (kind == NPU_EVENT_LANE_LINK)
        work->link.float_levels = (uint32_t)npu_get_bounded(reader, UINT8_MAX);
    if (!npu_has_descriptor(kind))
        return;
    uint32_t four = npu_get_u32(reader);
    latest->decoding =
        (npu_descriptor_work){four & 0xff, four >> 8 & 0xff, four >> 16 & 0xff, four >> 24};
    latest->descriptor_line += (uint32_t)npu_get_signed(reader);
    if (is_stream(kind)) {
        npu_stream_pace *pace = &work->stream;
        pace->entries = get_word(reader);
        pace->fetch_cycles = get_word(reader);
        four = get_word(reader);
        pace->scalings = four >> 8;
        pace->repeats = four & 0xff;
        four = npu_get_u32(reader);
        pace->sums = four & 0xff;
        pace->round = four >> 8 & 0xff;
        pace->chain = four >> 16 & 0x7f;
        pace->widens = four >> 23 & 1;
        pace->locate = four >> 24 & 0x7f;
        pace->is_serial = four >> 31;
    } else if (has_work(kind)) {
        work->flow.locate = get_word(reader);
        work->flow.tail = get_word(reader);
        work->flow.indexed_items = (uint32_t)get_number(reader, UINT16_MAX + 1);
    } else {
        latest->ocm_side.segments = get_word(reader);
        latest->ocm_side.rows = get_word(reader);
    }
}

/* Version 1 knew only a stream's totals. */
static void assume_pace(npu_work *work)
{
    work->stream.entries = (uint32_t)npu_min(work->steps, work->bus_cycles) / NPU_STREAM_ENTRIES;
}

/* Reads what follows the head, and returns the distance from the previous pc. */
static __attribute__((noinline)) uint32_t get_tail(npu_event_decoder *decoder, uint8_t first,
                                                   uint32_t step)
{
    uint32_t distance = step ? 4 * step : (uint32_t)npu_get_signed(&decoder->reader);
    if (first >= SAME_OPERANDS || !has_operands(first))
        return distance;
    npu_event *latest = &decoder->history.latest[first];
    update_operands(&decoder->reader, first, latest);
    if (npu_runs_on_lanes(first))
        decoder->lane_work = 0;
    if (!decoder->is_version_1)
        update_pace(&decoder->reader, first, latest);
    else if (is_stream(first))
        assume_pace(&latest->work);
    return distance;
}

/* Reads one that put_passage wrote. Returns the address of its last word. */
static uint32_t get_passage(const npu_event_decoder *decoder, const uint8_t *bytes,
                            npu_event *event)
{
    npu_reader reader = npu_reader_of(bytes + 1, PASSAGE_BYTES - 1);
    uint32_t pc = npu_get_u32(&reader);
    const npu_passage *passage = npu_id_map_find(decoder->passages, npu_get_u64(&reader));
    npu_set_passage(event, passage, pc, decoder->history.latest->core);
    return pc + (uint32_t)passage->count * NPU_LANE_INSTRUCTION_BYTES - 4;
}

static uint32_t packed_at(const uint8_t *head)
{
    return head[1] | head[2] << 8 | head[3] << 16 | (uint32_t)head[4] << 24;
}

static bool may_be_in_passage(const uint8_t *head)
{
    return npu_runs_on_lanes(head[0] ^ SAME_OPERANDS) && !(head[1] & REGISTER_MASK);
}

static size_t get_events(npu_event_decoder *decoder, npu_event *restrict events);

/* NULL if there is no room for it. */
static __attribute__((noinline)) const npu_passage *
keep_passage(const npu_event_decoder *decoder, uint64_t hash, const uint8_t *bytes, size_t count)
{
    npu_passage *passage = decoder->found->bytes < NPU_MOST_PASSAGE_BYTES
                               ? npu_id_map_add(decoder->found, hash, npu_passage_bytes(count))
                               : NULL;
    if (!passage)
        return NULL;
    npu_event_decoder plain = {npu_reader_of(bytes, count * LANE_HEAD_BYTES),
                               .history = decoder->history};
    passage->hash = hash;
    passage->count = get_events(&plain, passage->events);
    return passage;
}

/* Of the events at `bytes` that have only heads and follow one another; NULL if they are few. The
 * same bytes give the same events while the history's lane instructions stay the same. */
static __attribute__((noinline)) const npu_passage *
find_passage(npu_event_decoder *decoder, const uint8_t *bytes, const uint8_t *end)
{
    size_t count = 1,
           most = (size_t)npu_min((end - bytes) / LANE_HEAD_BYTES, NPU_MOST_PASSAGE_EVENTS);
    for (const uint8_t *head = bytes + LANE_HEAD_BYTES;
         count < most && may_be_in_passage(head) &&
         packed_at(head) >> STEP_SHIFT == NPU_LANE_INSTRUCTION_BYTES / 4;
         head += LANE_HEAD_BYTES)
        count++;
    if (count < NPU_FEWEST_PASSAGE_EVENTS)
        return NULL;
    if (!decoder->lane_work)
        decoder->lane_work =
            XXH3_64bits(&decoder->history.latest[NPU_EVENT_LANE_INT],
                        (NPU_EVENT_LANE_LINK + 1 - NPU_EVENT_LANE_INT) * sizeof(npu_event));
    uint64_t hash = XXH3_64bits(bytes, count * LANE_HEAD_BYTES) ^ decoder->lane_work;
    const npu_passage *known = npu_id_map_find(decoder->found, hash);
    /* The count is compared so that a hostile trace cannot lead past its end. */
    return !known                  ? keep_passage(decoder, hash, bytes, count)
           : known->count == count ? known
                                   : NULL;
}

/* Returns how many it read, with the reader failed if the next is malformed. Most events are only a
 * head, so that is read in place. */
static size_t get_events(npu_event_decoder *decoder, npu_event *restrict events)
{
    npu_reader *reader = &decoder->reader;
    const uint8_t *next = reader->next, *end = next + reader->left;
    uint32_t pc = decoder->history.pc;
    npu_event *event = events;
    for (; event < events + BATCH && end - next >= HEAD_BYTES; event++) {
        uint8_t first = next[0], kind = first & ~SAME_OPERANDS;
        if (kind >= NPU_EVENT_KINDS) {
            if (!decoder->passages)
                break;
            pc = get_passage(decoder, next, event);
            next += PASSAGE_BYTES;
            continue;
        }
        uint32_t packed = packed_at(next);
        uint32_t step = packed >> STEP_SHIFT;
        const uint8_t *in_pes = NULL;
        if (npu_runs_on_lanes(kind) && !decoder->is_version_1) {
            if (end - next < LANE_HEAD_BYTES)
                break;
            const npu_passage *passage = decoder->found && step && may_be_in_passage(next)
                                             ? find_passage(decoder, next, end)
                                             : NULL;
            if (passage) {
                npu_set_passage(event, passage, pc + 4 * step, decoder->history.latest->core);
                pc = event->pc + (uint32_t)(passage->count - 1) * NPU_LANE_INSTRUCTION_BYTES;
                next += passage->count * LANE_HEAD_BYTES;
                continue;
            }
            in_pes = next + HEAD_BYTES;
            next += LANE_BYTES;
        }
        next += HEAD_BYTES;
        if (step && (first & SAME_OPERANDS || !has_operands(kind))) {
            pc += 4 * step;
        } else {
            *reader = npu_reader_of(next, (size_t)(end - next));
            pc += get_tail(decoder, first, step);
            if (reader->failed)
                return 0;
            next = reader->next;
        }
        *event = decoder->history.latest[kind];
        if (in_pes) {
            memcpy(event->lane_registers, in_pes, sizeof event->lane_registers);
            event->predicate = in_pes[sizeof event->lane_registers];
        }
        event->pc = pc;
        event->writes = packed & REGISTER_MASK;
        uint32_t reads = packed >> REGISTER_BITS; /* four fields, spread to a byte each */
        reads = (reads & 0xfff) | (reads << 4 & 0x0fff0000);
        reads = (reads & 0x003f003f) | (reads << 2 & 0x3f003f00);
        memcpy(event->reads, &reads, sizeof reads);
    }
    decoder->history.pc = pc;
    *reader = npu_reader_of(next, (size_t)(end - next));
    if (event < events + BATCH && next < end)
        npu_reader_fail(reader);
    return (size_t)(event - events);
}

void npu_event_decoder_init(npu_event_decoder *decoder, const void *bytes, size_t size, size_t core)
{
    *decoder = (npu_event_decoder){.reader = npu_reader_of(bytes, size)};
    for (int kind = 0; kind < NPU_EVENT_KINDS; kind++)
        decoder->history.latest[kind] = (npu_event){.kind = (uint8_t)kind, .core = (uint8_t)core};
}

void npu_event_decoder_of(npu_event_decoder *decoder, const npu_event_encoder *encoder, size_t core)
{
    npu_event_decoder_init(decoder, encoder->bytes.data, encoder->bytes.size, core);
    decoder->passages = &encoder->passages;
}

npu_status npu_events_decode(npu_event_decoder *decoder, npu_event_sink sink, npu_error *err)
{
    if (!decoder->reader.left)
        return NPU_OK;
    npu_event batch[BATCH];
    size_t count = get_events(decoder, batch);
    if (decoder->reader.failed)
        return npu_fail(err, NPU_ERR_INVALID, "an event is malformed");
    return sink.consume(sink.user, batch, count, err);
}
