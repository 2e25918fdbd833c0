/* The timeline: a track for each unit of each core. */
#ifndef NPU_PROF_PLOT_TRACKS_H
#define NPU_PROF_PLOT_TRACKS_H

#include "prof/plot/figure.h"

typedef struct {
    double from, to; /* the cycles to show */
    npu_box area;    /* of the tracks, once drawn */
} npu_tracks;

void npu_draw_tracks(npu_canvas *canvas, const npu_figure *figure, npu_box box, npu_tracks *tracks);

void npu_draw_timeline(npu_canvas *canvas, const npu_figure *figure, npu_box box);

/* The span at a point; where the unit is idle, that of the current region. NULL outside. */
const npu_span *npu_tracks_span_at(const npu_tracks *tracks, const npu_record *record,
                                   npu_point at);

/* The part of its track that a span takes. */
npu_box npu_tracks_span_box(const npu_tracks *tracks, const npu_record *record,
                            const npu_span *span);

#endif
