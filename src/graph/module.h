/* A model in memory: its graphs, and everything that they point to. */
#ifndef QM_GRAPH_MODULE_H
#define QM_GRAPH_MODULE_H

#include <stdatomic.h>

#include "base/map.h"
#include "graph/graph.h"

typedef struct {
    const char *domain;
    int64_t version;
} qm_opset;

typedef struct {
    const char *key, *value;
} qm_property;

typedef struct {
    const char *path;
    qm_bytes bytes;
} qm_mapped_file;

typedef QM_VEC(const char *) qm_name_list;

struct qm_module {
    const char *path; /* for messages */
    qm_graph *graph;  /* the main graph, which heads the list of all */
    qm_graph *last_graph;
    int64_t ir_version;
    int64_t opset; /* of the default domain */
    const qm_opset *other_opsets;
    size_t other_opset_count;
    const qm_property *properties;
    size_t property_count;
    const void *unknown_fields;
    size_t file_bytes; /* with external data; 0 unless it was read from a file */

    qm_arena arena;
    qm_map names; /* every value name in use */
    size_t renames;
    QM_VEC(qm_mapped_file) files; /* constants borrow from them */
    qm_name_list *operators;      /* if set, binding notes the built-in ones; a clone shares it */
    qm_module *origin;            /* a clone borrows strings and constants from it */
    atomic_size_t references;
    bool keeps_transposed_weights; /* folding leaves a Transpose that a product reads */
    bool out_of_memory;            /* see graph/edit.h */
};

/* Gives back the memory of a constant that lies in a mapped file. It stays readable. */
void qm_module_page_out(const qm_module *module, const qm_tensor *constant);

/* With an empty main graph. */
qm_status qm_module_create(const char *path, qm_module **out, qm_error *err);
/* A copy to edit. It shares the weights, and keeps `origin` alive for that. */
qm_status qm_module_clone(qm_module *origin, qm_module **out, qm_error *err);
void qm_module_release(qm_module *module);

/* Zeroed memory that lives as long as the module. A failure marks the module. */
void *qm_module_alloc(qm_module *module, size_t count, size_t size);
/* Fails if an allocation for the module ever has. */
qm_status qm_module_status(const qm_module *module, qm_error *err);

/* Imports a domain other than the default one, unless it has been. A failure marks the module. */
void qm_module_import(qm_module *module, qm_opset opset);

/* An empty graph, for an attribute of `owner`. */
qm_graph *qm_module_add_graph(qm_module *module, qm_node *owner);

#endif
