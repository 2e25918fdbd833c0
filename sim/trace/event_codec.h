/* Events as bytes, for traces and recordings. event_codec.c has the layout. */
#ifndef NPU_SIM_TRACE_EVENT_CODEC_H
#define NPU_SIM_TRACE_EVENT_CODEC_H

#include "base/bytes.h"
#include "base/id_map.h"
#include "hw/event.h"

/* What the next event is coded against. A run of events starts with a zeroed one. */
typedef struct {
    uint32_t pc;
    npu_event latest[NPU_EVENT_KINDS];
} npu_event_history;

/* A run of one core's events. A zeroed one is empty and ready for use. */
typedef struct {
    npu_writer bytes;
    npu_event_history history;
    npu_id_map passages;  /* by hash: the bytes only name them */
    int64_t stream_steps; /* of its `mac` and `requant` instructions: no run has fewer cycles */
} npu_event_encoder;

/* Refuses an event whose kind or registers do not exist. */
npu_status npu_events_encode(npu_event_encoder *encoder, const npu_event *events, size_t count,
                             npu_error *err);

/* Leaves it empty and usable. */
void npu_event_encoder_free(npu_event_encoder *encoder);

/* It has given all its events once the reader has nothing left. */
typedef struct {
    npu_reader reader;
    npu_event_history history;
    bool is_version_1;          /* which the caller may set after npu_event_decoder_init */
    const npu_id_map *passages; /* the same: its encoder's, without which a passage is malformed */
    /* The same. If given, runs of lane instructions become passages, which are kept there. */
    npu_id_map *found;
    uint64_t lane_work; /* a hash of the history's lane instructions; 0 until it is needed */
} npu_event_decoder;

void npu_event_decoder_init(npu_event_decoder *decoder, const void *bytes, size_t size,
                            size_t core);

/* For all that the encoder has, which must outlast the timing of the events. */
void npu_event_decoder_of(npu_event_decoder *decoder, const npu_event_encoder *encoder,
                          size_t core);

/* Passes the next batch of events, if there are any, to the sink. */
npu_status npu_events_decode(npu_event_decoder *decoder, npu_event_sink sink, npu_error *err);

#endif
