/* Running a graph, on the reference implementations or on a plan of fast steps. */
#ifndef QM_ENGINE_ENGINE_H
#define QM_ENGINE_ENGINE_H

#include "base/threads.h"
#include "kernels/kernels.h"
#include "ops/interpret.h"

typedef struct qm_engine qm_engine;

/* The engine borrows what this points to. */
typedef struct {
    bool reference;
    qm_isa isa;
    const qm_threads *threads;
    const qm_watcher *watcher; /* may be NULL */
    bool timed;                /* measure every step */
} qm_engine_config;

/* One step of the fast engine's plan. */
typedef struct {
    const qm_node *node; /* the first of those that it stands for; NULL for a change of layout */
    const char *kernel;  /* "conv_u8", "reference" and so on */
    uint64_t macs;       /* multiply-accumulates */
    size_t bytes;        /* read and written, with the weights */
    double seconds;      /* the fastest run so far, if timed */
} qm_step_facts;

/* A clone of the module as both engines run it: simplified, and with each group of
 * DequantizeLinear, operator and QuantizeLinear turned into one integer operator. */
qm_status qm_engine_prepare(qm_module *source, qm_module **out, qm_error *err);

/* Borrows the module, which is bound and no longer changes. */
qm_status qm_engine_create(const qm_module *module, const qm_engine_config *config, qm_engine **out,
                           qm_error *err);
void qm_engine_free(qm_engine *engine);

/* The graph's inputs as it declares them, without data. A symbolic batch is taken as 1. */
qm_status qm_declared_inputs(const qm_graph *graph, qm_arena *arena, qm_tensor **out,
                             qm_error *err);

/* Plans for the inputs' shapes, unless that is the current plan. It does not read their data,
 * and takes no memory for the tensors. */
qm_status qm_engine_plan(qm_engine *engine, const qm_tensor *inputs, qm_error *err);
/* The inputs fit the graph's. The outputs last until the next run, and may point into the inputs.
 */
qm_status qm_engine_run(qm_engine *engine, const qm_tensor *inputs, const qm_tensor **outputs,
                        qm_error *err);

/* The steps of the current plan and its sequels; NULL past the last. A node that cannot be planned
 * before a run has the kernel "deferred" until then. */
const qm_step_facts *qm_engine_step(const qm_engine *engine, size_t index);

#endif
