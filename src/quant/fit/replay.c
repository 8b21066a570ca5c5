#include "quant/fit/replay.h"

#include <stdlib.h>

#include "engine/engine.h"
#include "graph/edit.h"
#include "quant/fixed.h"

enum { MOST_BYTES = 640 << 20 };

static bool grow(qm_replay *r)
{
    const qm_graph *graph = r->module->graph;
    bool fits = true;
    while (fits && r->kept.count < graph->value_ids)
        fits = QM_PUSH(r->kept, NULL);
    while (fits && r->done.count < graph->node_ids)
        fits = QM_PUSH(r->done, false);
    return fits;
}

static qm_status keep(qm_replay *r, size_t id, size_t sample, const qm_tensor *tensor,
                      qm_error *err)
{
    if (!r->kept.items[id] && !(r->kept.items[id] = calloc(r->samples, sizeof(qm_tensor))))
        return QM_NOMEM(err);
    QM_TRY(qm_tensor_copy(&r->kept.items[id][sample], tensor, err));
    r->bytes += qm_tensor_bytes(tensor);
    return QM_OK;
}

static void forget(qm_replay *r, size_t id, size_t sample)
{
    qm_tensor *tensor = r->kept.items[id] ? &r->kept.items[id][sample] : NULL;
    if (!tensor || !tensor->data)
        return;
    r->bytes -= qm_tensor_bytes(tensor);
    free(tensor->data);
    tensor->data = NULL;
}

static void forget_value(qm_replay *r, size_t id)
{
    for (size_t sample = 0; r->kept.items[id] && sample < r->samples; sample++)
        forget(r, id, sample);
    free(r->kept.items[id]);
    r->kept.items[id] = NULL;
}

static void drop_last_sample(qm_replay *r)
{
    r->samples--;
    for (size_t id = 0; id < r->kept.count; id++)
        forget(r, id, r->samples);
}

void qm_replay_close(qm_replay *replay)
{
    for (size_t id = 0; id < replay->kept.count; id++)
        forget_value(replay, id);
    free(replay->kept.items);
    free(replay->done.items);
}

/* ---- The inputs ---- */

typedef struct {
    qm_replay *replay;
    size_t count;
} loading;

static qm_status load(void *user, const qm_tensor *inputs, bool *enough, qm_error *err)
{
    loading *l = user;
    const qm_value_list *ports = &l->replay->module->graph->inputs;
    for (size_t i = 0; i < ports->count; i++)
        QM_TRY(keep(l->replay, ports->items[i]->id, l->count, &inputs[i], err));
    l->count++;
    *enough = l->replay->bytes > MOST_BYTES / 2;
    return QM_OK;
}

static qm_status put_fourths_last(qm_tensor **list, size_t count, qm_error *err)
{
    qm_tensor *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return QM_NOMEM(err);
    for (size_t i = 0; i < count; i++)
        sorted[i % 4 == 3 ? count - count / 4 + i / 4 : i - i / 4] = (*list)[i];
    free(*list);
    *list = sorted;
    return QM_OK;
}

qm_status qm_replay_open(qm_replay *replay, qm_module *module, const qm_calibration *calibration,
                         size_t most, qm_error *err)
{
    *replay = (qm_replay){module, calibration->threads, module->graph->node_ids,
                          .samples = QM_MIN(most, qm_data_sample_count(calibration->data))};
    loading l = {replay, 0};
    if (!grow(replay))
        return QM_NOMEM(err);
    QM_TRY(qm_run_pass(&(qm_pass){calibration, "reading", most, .see_inputs = load, .user = &l},
                       module, err));
    replay->samples = l.count;
    for (size_t id = 0; id < replay->kept.count; id++)
        if (replay->kept.items[id])
            QM_TRY(put_fourths_last(&replay->kept.items[id], l.count, err));
    return QM_OK;
}

qm_status qm_replay_copy(qm_replay *replay, const qm_replay *other, qm_module *clone, qm_error *err)
{
    *replay = (qm_replay){clone, other->threads, other->original_nodes, .samples = other->samples};
    if (!grow(replay))
        return QM_NOMEM(err);
    for (size_t id = 0; id < other->kept.count; id++)
        for (size_t sample = 0; other->kept.items[id] && sample < other->samples; sample++)
            QM_TRY(keep(replay, id, sample, &other->kept.items[id][sample], err));
    return QM_OK;
}

/* ---- Pieces ---- */

/* What is known of a value while a piece is cut out. */
typedef struct {
    bool needed_now;   /* by the piece */
    bool needed_later; /* by a layer, or on the way to one */
} role;

typedef struct {
    qm_replay *replay;
    const qm_value *wanted;
    bool *fixed;                   /* by value id */
    role *roles;                   /* likewise */
    qm_value_list inputs, outputs; /* in the whole graph; the first output is `wanted` */
    qm_module *module;
    qm_engine *engine;
    qm_tensor *feeds;
} piece;

/* Shapes are worked out anew in each piece, or the engine could not plan it. And a reader of codes
 * is an integer operator only together with their DequantizeLinear. */
static bool repeats(const piece *p, const qm_node *node)
{
    return qm_node_is(node, "DequantizeLinear") ||
           (node->outputs[0] && p->fixed[node->outputs[0]->id]);
}

static role role_of_results(const piece *p, const qm_node *node)
{
    role all = {0};
    for (size_t i = 0; i < node->output_count; i++) {
        const role own = node->outputs[i] ? p->roles[node->outputs[i]->id] : (role){0};
        all.needed_now |= own.needed_now;
        all.needed_later |= own.needed_later;
    }
    return all;
}

/* What an edit made for one reader, such as a tensor's codes, is dropped once that has run. Another
 * may be given it later, and for that one the tensor itself was kept. */
static bool may_run_again(const qm_replay *r, const qm_node *node)
{
    return node->id >= r->original_nodes && !r->kept.items[node->outputs[0]->id];
}

static void find_needs(const piece *p)
{
    qm_replay *r = p->replay;
    p->roles[p->wanted->id].needed_now = true;
    QM_EACH_NODE_REVERSED (node, r->module->graph) {
        if (r->done.items[node->id] && !may_run_again(r, node))
            continue;
        const role results = role_of_results(p, node);
        const bool is_layer = node->definition && node->definition->weight_axis;
        r->done.items[node->id] = results.needed_now && !repeats(p, node);
        for (size_t i = 0; i < node->operand_count; i++) {
            if (!node->operands[i].value)
                continue;
            role *own = &p->roles[node->operands[i].value->id];
            own->needed_now |= results.needed_now;
            own->needed_later |= !r->done.items[node->id] && (results.needed_later || is_layer);
        }
    }
}

static bool find_ports(piece *p)
{
    const qm_replay *r = p->replay;
    bool fits = QM_PUSH(p->outputs, (qm_value *)p->wanted);
    for (qm_value *value = r->module->graph->values; fits && value; value = value->next) {
        const role own = p->roles[value->id];
        if (r->kept.items[value->id] && own.needed_now)
            fits = QM_PUSH(p->inputs, value);
        else if (!r->kept.items[value->id] && own.needed_later && value != p->wanted &&
                 value->producer && r->done.items[value->producer->id])
            fits = QM_PUSH(p->outputs, value);
    }
    return fits;
}

/* Its dimensions stay open, since the samples may differ in them. */
static void make_input(qm_value *value, const qm_tensor *example)
{
    if (value->producer)
        qm_node_remove(value->producer);
    value->tensor = (qm_tensor){example->dtype, {.rank = example->shape.rank}, NULL};
    for (int axis = 0; axis < example->shape.rank; axis++)
        value->tensor.shape.dims[axis] = QM_UNKNOWN;
    qm_graph_add_input(value->graph, value);
}

static qm_status cut_out(const piece *p, qm_module *clone, qm_error *err)
{
    qm_graph *graph = clone->graph;
    qm_value **twins = calloc(graph->value_ids, sizeof *twins);
    if (!twins)
        return QM_NOMEM(err);
    for (qm_value *value = graph->values; value; value = value->next) {
        twins[value->id] = value;
        value->is_output = false;
        value->kind = value->kind == QM_VALUE_INPUT ? QM_VALUE_RESULT : value->kind;
    }
    graph->inputs.count = graph->outputs.count = 0;
    for (size_t i = 0; i < p->inputs.count; i++)
        make_input(twins[p->inputs.items[i]->id], p->replay->kept.items[p->inputs.items[i]->id]);
    for (size_t i = 0; i < p->outputs.count; i++)
        qm_graph_add_output(graph, twins[p->outputs.items[i]->id]);
    free(twins);
    qm_graph_sweep(graph);
    for (const qm_value *value = graph->values; value; value = value->next)
        if (value->kind == QM_VALUE_RESULT && !value->producer)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                           "'%s' was not kept for it; the fast effort needs none", value->name);
    return qm_module_status(clone, err);
}

static qm_status compile(piece *p, qm_error *err)
{
    qm_module *clone;
    QM_TRY(qm_module_clone(p->replay->module, &clone, err));
    qm_status status = cut_out(p, clone, err);
    if (status == QM_OK)
        status = qm_engine_prepare(clone, &p->module, err);
    qm_module_release(clone);
    QM_TRY(status);
    const qm_engine_config config = {.isa = qm_isa_best(), .threads = p->replay->threads};
    return qm_engine_create(p->module, &config, &p->engine, err);
}

static qm_status run_sample(const piece *p, size_t sample, qm_replay_fn *see, void *user,
                            qm_error *err)
{
    qm_replay *r = p->replay;
    const qm_tensor *results = p->feeds;
    for (size_t i = 0; i < p->inputs.count; i++)
        p->feeds[i] = r->kept.items[p->inputs.items[i]->id][sample];
    if (p->engine)
        QM_TRY(qm_engine_run(p->engine, p->feeds, &results, err));
    see(user, sample, &results[0]);
    for (size_t i = 0; p->engine && i < p->outputs.count; i++) {
        const qm_value *output = p->outputs.items[i];
        if (output->producer && r->done.items[output->producer->id])
            QM_TRY(keep(r, output->id, sample, &results[i], err));
    }
    for (size_t i = 0; i < p->inputs.count; i++)
        if (!p->roles[p->inputs.items[i]->id].needed_later)
            forget(r, p->inputs.items[i]->id, sample);
    return QM_OK;
}

static qm_status run_piece(piece *p, qm_replay_fn *see, void *user, qm_error *err)
{
    qm_replay *r = p->replay;
    const qm_graph *graph = r->module->graph;
    p->fixed = calloc(graph->value_ids, sizeof *p->fixed);
    p->roles = calloc(graph->value_ids, sizeof *p->roles);
    if (!p->fixed || !p->roles || !grow(r))
        return QM_NOMEM(err);
    qm_mark_fixed(graph, p->fixed);
    find_needs(p);
    if (!find_ports(p) || !(p->feeds = calloc(p->inputs.count + 1, sizeof *p->feeds)))
        return QM_NOMEM(err);
    if (!r->kept.items[p->wanted->id])
        QM_TRY(compile(p, err));
    for (size_t sample = 0; sample < r->samples; sample++) {
        QM_TRY(run_sample(p, sample, see, user, err));
        while (r->bytes > MOST_BYTES && r->samples > sample + 1)
            drop_last_sample(r);
    }
    for (size_t id = 0; id < r->kept.count; id++)
        if (!p->roles[id].needed_later)
            forget_value(r, id);
    return QM_OK;
}

qm_status qm_replay_to(qm_replay *replay, const qm_node *layer, qm_replay_fn *see, void *user,
                       qm_error *err)
{
    piece p = {replay, .wanted = layer->operands[0].value};
    const qm_status status = run_piece(&p, see, user, err);
    qm_engine_free(p.engine);
    qm_module_release(p.module);
    free(p.feeds);
    free(p.inputs.items);
    free(p.outputs.items);
    free(p.roles);
    free(p.fixed);
    return status;
}
