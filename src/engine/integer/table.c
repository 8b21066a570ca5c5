/* A tensor of bytes has 256 possible elements, so any elementwise function of it is a table. The
 * reference implementations fill it in, which makes it exactly what the graph says. */
#include "engine/integer/integer.h"

enum { MOST_NODES = 32 };

typedef struct {
    qm_value *source; /* the one tensor of codes that everything depends on */
    int budget;
    qm_arena arena;
    bool out_of_memory;
} tabulation;

/* Any other failure only means that there is no table. */
static bool succeeds(tabulation *t, qm_status status)
{
    t->out_of_memory |= status == QM_ERR_NOMEM;
    return status == QM_OK;
}

static void *allocate(tabulation *t, size_t size)
{
    void *memory = qm_arena_alloc(&t->arena, size, 1);
    t->out_of_memory |= !memory;
    return memory;
}

static const qm_tensor *evaluate(tabulation *t, const qm_value *value);

/* What `codes` is for each byte of the source. An earlier table is looked through. */
static const qm_tensor *evaluate_codes(tabulation *t, qm_value *codes)
{
    const qm_node *lookup = qm_node_is(codes->producer, "qmill.Lookup") ? codes->producer : NULL;
    qm_value *source = lookup ? qm_node_input(lookup, 0) : codes;
    if (qm_value_constant(codes))
        return evaluate(t, codes);
    if (t->source && t->source != source)
        return NULL;
    t->source = source;
    if (lookup)
        return qm_value_constant(qm_node_input(lookup, 1));
    qm_tensor *all = allocate(t, sizeof *all);
    uint8_t *bytes = allocate(t, QM_BYTE_CODES);
    if (!all || !bytes)
        return NULL;
    for (size_t i = 0; i < QM_BYTE_CODES; i++)
        bytes[i] = (uint8_t)i;
    *all = (qm_tensor){codes->tensor.dtype, {1, {QM_BYTE_CODES}}, bytes};
    return all;
}

static const qm_tensor *evaluate_node(tabulation *t, const qm_node *node, bool decodes)
{
    qm_call call;
    if (t->budget-- == 0 || !succeeds(t, qm_call_init(&call, node, &t->arena, NULL)))
        return NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        qm_value *input = qm_node_input(node, i);
        if (input &&
            !(call.in[i] = decodes && i == 0 ? evaluate_codes(t, input) : evaluate(t, input)))
            return NULL;
    }
    if (node->output_count != 1 || !succeeds(t, qm_call_shape(&call)))
        return NULL;
    call.out[0].data = allocate(t, qm_tensor_bytes(call.out));
    return call.out[0].data && succeeds(t, qm_call_run(&call)) ? call.out : NULL;
}

/* The value for each byte of the source, or one for all. NULL if it is no such function. */
static const qm_tensor *evaluate(tabulation *t, const qm_value *value)
{
    const qm_tensor *constant = qm_value_constant(value);
    qm_affine affine;
    if (constant)
        return qm_tensor_count(constant) == 1 ? constant : NULL;
    const bool decodes = qm_is_decoder(value->producer, &affine);
    if (!decodes && (!value->producer || value->producer->definition->flow != QM_FLOW_ELEMENTWISE))
        return NULL;
    return evaluate_node(t, value->producer, decodes);
}

static bool is_identity(const qm_tensor *table, const qm_value *source)
{
    for (size_t i = 0; i < QM_BYTE_CODES; i++)
        if (((const uint8_t *)table->data)[i] != i)
            return false;
    return table->dtype == source->tensor.dtype;
}

static void install(const qm_match *match, qm_value *source, const qm_tensor *table)
{
    qm_node *encoder = match->nodes[0];
    if (is_identity(table, source) && !match->values[0]->is_output) {
        qm_value_replace_uses(match->values[0], source);
        qm_node_remove(encoder);
        return;
    }
    /* Where it can, the table takes the place of the function, so that reports name that. */
    qm_node *host = qm_value_sole_reader(match->values[1]) ? match->values[1]->producer : encoder;
    qm_make_lookup(host, source, table->dtype, table->data);
    qm_node_set_output(host, 0, match->values[0]);
    if (host != encoder)
        qm_node_remove(encoder);
}

bool qm_tabulate(qm_graph *graph, const qm_match *match)
{
    qm_affine affine;
    if (!qm_is_encoder(match->nodes[0], &affine))
        return false;
    tabulation t = {.budget = MOST_NODES};
    const qm_tensor *table = evaluate_node(&t, match->nodes[0], false);
    /* A scalar of higher rank would add axes to the result. */
    const bool fits = table && t.source && qm_tensor_count(table) == QM_BYTE_CODES &&
                      (table->shape.rank == 1 || table->shape.rank <= t.source->tensor.shape.rank);
    if (fits)
        install(match, t.source, table);
    graph->module->out_of_memory |= t.out_of_memory;
    qm_arena_free(&t.arena);
    return fits;
}
