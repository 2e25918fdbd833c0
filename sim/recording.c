#include "sim/recording.h"

void npu_recording_free(npu_recording *recording)
{
    npu_writer_free(&recording->bytes);
    recording->history = (npu_event_history){0};
}

static npu_status record(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_recording *recording = user;
    return npu_events_encode(&recording->bytes, &recording->history, events, count, err);
}

npu_event_sink npu_recording_sink(npu_recording *recording)
{
    return (npu_event_sink){record, recording};
}

npu_status npu_recording_replay(const npu_recording *recording, npu_event_sink sink, npu_error *err)
{
    return npu_events_decode(recording->bytes.data, recording->bytes.size, sink, err);
}
