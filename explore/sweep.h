/* A sweep: every combination of some hardware values, for each of some models. */
#ifndef NPU_EXPLORE_SWEEP_H
#define NPU_EXPLORE_SWEEP_H

#include "explore/known.h"
#include "explore/values.h"
#include "hw/hw_settings.h"
#include "runtime/options/options.h"
#include "runtime/program.h"

typedef NPU_VEC(npu_sweep_axis) npu_sweep_axes;

/* A model under one combination of the options that vary. */
typedef struct {
    const gpnpu_model *model;
    const gpnpu_options *options;
    const gpnpu_inputs *inputs;
    uint64_t variant; /* a hash of that combination; 0 if no option varies */
    npu_shared_graph shared;
    const char *error;  /* why it cannot be imported; or NULL */
    bool keeps_details; /* in the store */
    /* The first that was compiled, by which its other points are looked up without compiling. */
    gpnpu_program *_Atomic identifier;
} npu_sweep_model;

typedef struct {
    size_t model;
    size_t combination; /* of the axes' values, with the last axis the fastest */
    npu_structure structure;
    npu_store *store; /* that holds its result; NULL until it has one */
    int64_t id;
    uint64_t identity;       /* of its result, by npu_point_identity */
    const npu_record *whole; /* with its details, if they are held in memory; or NULL */
} npu_sweep_point;

/* Zero is the default of each. */
typedef struct {
    npu_words command; /* the program, and its words after "sweep"; none for a local sweep */
    npu_words sbatch;
    size_t shards, throttle, tries;
} npu_cluster_settings;

struct gpnpu_sweep {
    npu_arena arena;
    NPU_VEC(const gpnpu_model *) opened;
    npu_sweep_axes axes, option_axes;
    size_t jobs;               /* 0 for one on each host core */
    size_t shard, shard_count; /* a count of 0 for all points */
    bool rerun, details;
    const char *where;
    const char *goal; /* the figure to search by; or NULL */
    bool maximizes;
    npu_cluster_settings cluster;
    npu_sources sources; /* of its models and axes, and of what its runs were given */
    npu_store *scratch;  /* for results that no store of the caller's takes */

    /* Of the latest run. */
    npu_hw_settings settings;
    const gpnpu_inputs *inputs;
    gpnpu_options options;
    NPU_VEC(npu_sweep_model) models;
    npu_sweep_point *points;   /* this shard's, by model and combination */
    npu_sweep_point **by_plan; /* the same, with those that share a program together */
    size_t point_count;
    const npu_sweep_point *best; /* that a search found; or NULL */
};

/* Sets the models and the points, or throws if there are too many. */
void npu_sweep_lay_out(npu_scope *scope, gpnpu_sweep *sweep);

/* On failure `hw` still has the point's values. */
npu_status npu_sweep_hardware(npu_hw *hw, const gpnpu_sweep *sweep, const npu_sweep_point *point,
                              npu_error *err);

/* The same for many points in order, of which it reads only the values that change. */
typedef struct {
    const gpnpu_sweep *sweep;
    npu_hw_settings *settings; /* before each axis, and after the last */
    const char **values;       /* that made those */
} npu_grid_walk;

npu_grid_walk npu_grid_walk_of(npu_scope *scope, const gpnpu_sweep *sweep);
npu_status npu_grid_walk_to(npu_hw *hw, npu_grid_walk *walk, const npu_sweep_point *point,
                            npu_error *err);

bool npu_points_share_program(const npu_sweep_point *a, const npu_sweep_point *b);

#endif
