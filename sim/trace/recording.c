#include "sim/trace/recording.h"

#include "sim/trace/turns.h"

void npu_recording_free(npu_recording *recording)
{
    for (size_t core = 0; core < NPU_MAX_CORES; core++)
        npu_event_encoder_free(&recording->cores[core]);
}

static npu_status record(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_recording *recording = user;
    return count ? npu_events_encode(&recording->cores[events->core], events, count, err) : NPU_OK;
}

npu_event_sink npu_recording_sink(npu_recording *recording)
{
    return (npu_event_sink){.consume = record, .user = recording};
}

static npu_status replay_batch(void *user, size_t core, npu_event_sink sink, bool *stopped,
                               npu_error *err)
{
    npu_event_decoder *decoder = (npu_event_decoder *)user + core;
    NPU_TRY(npu_events_decode(decoder, sink, err));
    *stopped = !decoder->reader.left;
    return NPU_OK;
}

npu_status npu_recording_replay(const npu_recording *recording, npu_event_sink sink, npu_error *err)
{
    size_t cores = NPU_MAX_CORES;
    while (cores && !recording->cores[cores - 1].bytes.size)
        cores--;
    npu_event_decoder decoders[NPU_MAX_CORES];
    for (size_t core = 0; core < cores; core++)
        npu_event_decoder_of(&decoders[core], &recording->cores[core], core);
    return npu_take_turns(replay_batch, decoders, cores, sink, err);
}
