/* Einsum. The operands are multiplied from left to right, in double, and an index is summed away as
 * soon as nothing later needs it. */
#include "ops/families.h"
#include "ops/floats.h"

/* An axis has a label: a letter in ASCII order, or its place in the ellipsis, from the right. */
enum { ALPHABET = 26, LETTERS = 2 * ALPHABET, LABELS = LETTERS + QM_MAX_RANK };

typedef struct {
    int labels[LABELS];
    int count;
} term;

typedef struct {
    const char *inputs; /* the text of the input terms */
    size_t sizes[LABELS];
    size_t uses[LABELS];
    int ellipsis; /* the most axes that one stands for */
    term output;
} equation;

/* An array whose axes are found by label. The stride of a label that it lacks is 0. */
typedef struct {
    double *data;
    size_t strides[LABELS];
} operand;

static int label_of(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    return letter >= 'a' && letter <= 'z' ? ALPHABET + letter - 'a' : -1;
}

static int count_letters(const char *text)
{
    int count = 0;
    for (; *text && *text != ',' && *text != '-' && count <= QM_MAX_RANK; text++)
        count += label_of(*text) >= 0;
    return count;
}

static void add_ellipsis(term *t, int axes)
{
    while (axes > 0)
        t->labels[t->count++] = LETTERS + --axes;
}

/* Reads up to the next comma, arrow or end. An ellipsis stands for `ellipsis` axes. */
static qm_status read_term(const qm_call *call, const char **text, int ellipsis, term *out)
{
    const char *at = *text;
    bool dotted = false;
    out->count = 0;
    for (; *at && *at != ',' && *at != '-'; at++) {
        QM_REQUIRE(call, out->count <= QM_MAX_RANK, "a term of the equation has too many axes");
        if (label_of(*at) >= 0) {
            out->labels[out->count++] = label_of(*at);
        } else if (!dotted && strncmp(at, "...", 3) == 0) {
            add_ellipsis(out, ellipsis);
            dotted = true;
            at += 2;
        } else {
            QM_REQUIRE(call, *at == ' ', "the equation has a stray character at '%s'", at);
        }
    }
    *text = at;
    return QM_OK;
}

static qm_status read_input_term(const qm_call *call, const char **text, size_t input, term *out)
{
    const qm_tensor *x = call->in[input];
    QM_REQUIRE(call, x, "input %zu is missing", input);
    QM_REQUIRE(call, input == 0 || **text == ',', "the equation has no term for input %zu", input);
    *text += input > 0;
    QM_TRY(read_term(call, text, x->shape.rank - count_letters(*text), out));
    QM_REQUIRE(call, out->count == x->shape.rank, "term %zu of the equation does not fit shape %s",
               input, QM_SHAPE_OF(x));
    return QM_OK;
}

static qm_status note_axis(const qm_call *call, equation *e, int label, size_t size)
{
    size_t *known = &e->sizes[label];
    if (e->uses[label]++ == 0 || *known == 1)
        *known = size;
    QM_REQUIRE(call, size == *known || size == 1, "one index stands for both %zu and %zu", *known,
               size);
    e->ellipsis = QM_MAX(e->ellipsis, label - LETTERS + 1);
    return QM_OK;
}

static qm_status read_output_term(const qm_call *call, const char *text, equation *e)
{
    term *output = &e->output;
    if (strncmp(text, "->", 2) == 0) {
        text += 2;
        QM_TRY(read_term(call, &text, e->ellipsis, output));
    } else {
        add_ellipsis(output, e->ellipsis);
        for (int label = 0; label < LETTERS; label++)
            if (e->uses[label] == 1)
                output->labels[output->count++] = label;
    }
    QM_REQUIRE(call, !*text, "the equation has '%s' left over", text);
    QM_REQUIRE(call, output->count <= QM_MAX_RANK, "the output has too many axes");
    bool seen[LABELS] = {false};
    for (int a = 0; a < output->count; a++) {
        const int label = output->labels[a];
        QM_REQUIRE(call, e->uses[label] && !seen[label], "output index %d is new or repeated", a);
        seen[label] = true;
    }
    return QM_OK;
}

static qm_status read_equation(const qm_call *call, equation *e)
{
    const char *text = qm_attr_string(call->node, "equation", NULL);
    QM_REQUIRE(call, text, "it has no equation");
    *e = (equation){.inputs = text};
    for (size_t i = 0; i < call->node->input_count; i++) {
        term t;
        QM_TRY(read_input_term(call, &text, i, &t));
        QM_TRY(qm_require_type(call, i, call->in[0]->dtype));
        for (int a = 0; a < t.count; a++)
            QM_TRY(note_axis(call, e, t.labels[a], qm_dim(call->in[i], a)));
    }
    return read_output_term(call, text, e);
}

static qm_status einsum_shape(const qm_call *call)
{
    equation e;
    QM_TRY(read_equation(call, &e));
    call->out[0].shape.rank = e.output.count;
    for (int a = 0; a < e.output.count; a++)
        call->out[0].shape.dims[a] = (int64_t)e.sizes[e.output.labels[a]];
    return QM_OK;
}

/* Zeros. A repeated label walks the diagonal, and an axis of size 1 broadcasts. */
static qm_status make_operand(const qm_call *call, const term *t, const size_t *dims, operand *out)
{
    *out = (operand){0};
    size_t count = 1;
    for (int a = t->count - 1; a >= 0; a--) {
        out->strides[t->labels[a]] += dims[a] == 1 ? 0 : count;
        if (__builtin_mul_overflow(count, dims[a], &count))
            return QM_NOMEM(call->err);
    }
    out->data = QM_NEW(call->scratch, double, count);
    return out->data ? QM_OK : QM_NOMEM(call->err);
}

typedef struct {
    size_t size, y, a, b; /* the length of a loop, and its strides */
} loop;

static void accumulate(const loop *loops, size_t depth, double *y, const double *a, const double *b)
{
    const loop l = loops[0];
    for (size_t i = 0; depth > 1 && i < l.size; i++)
        accumulate(loops + 1, depth - 1, y + i * l.y, a + i * l.a, b + i * l.b);
    for (size_t i = 0; depth == 1 && i < l.size; i++)
        y[i * l.y] += a[i * l.a] * b[i * l.b];
}

/* Replaces `product` by its product with `factor`, summed over all labels but those of `kept`. */
static qm_status contract(const qm_call *call, const equation *e, const term *kept,
                          const operand *factor, operand *product)
{
    size_t dims[LABELS] = {0};
    for (int a = 0; a < kept->count; a++)
        dims[a] = e->sizes[kept->labels[a]];
    operand result;
    QM_TRY(make_operand(call, kept, dims, &result));
    loop loops[LABELS + 1] = {{.size = 1}};
    size_t depth = 1;
    for (int label = LABELS - 1; label >= 0; label--) {
        const loop l = {e->sizes[label], result.strides[label], product->strides[label],
                        factor->strides[label]};
        if (!l.y && !l.a && !l.b)
            continue;
        /* The loops with the shortest strides go inside, where they stay in the cache. */
        size_t at = depth++;
        for (; at > 1 && loops[at - 1].y + loops[at - 1].a + loops[at - 1].b < l.y + l.a + l.b;
             at--)
            loops[at] = loops[at - 1];
        loops[at] = l;
    }
    accumulate(loops, depth, result.data, product->data, factor->data);
    *product = result;
    return QM_OK;
}

/* Takes in the next input. `e->uses` counts down to what later terms and the output need. */
static qm_status multiply_input(const qm_call *call, equation *e, size_t input, operand *product)
{
    const qm_tensor *x = call->in[input];
    term t, kept = {0};
    size_t dims[LABELS] = {0};
    operand factor;
    QM_TRY(read_input_term(call, &e->inputs, input, &t));
    for (int a = 0; a < t.count; a++) {
        dims[a] = qm_dim(x, a);
        e->uses[t.labels[a]]--;
    }
    QM_TRY(make_operand(call, &t, dims, &factor));
    qm_convert(QM_FLOAT64, factor.data, x->dtype, x->data, qm_tensor_count(x));
    for (int label = 0; label < LABELS; label++)
        if (e->uses[label] && (product->strides[label] || factor.strides[label]))
            kept.labels[kept.count++] = label;
    return contract(call, e, input + 1 == call->node->input_count ? &e->output : &kept, &factor,
                    product);
}

static qm_status einsum(const qm_call *call)
{
    const qm_tensor *y = call->out;
    for (size_t i = 0; i < call->node->input_count; i++) {
        if (qm_tensor_count(call->in[i]) == 0) { /* every sum is empty */
            memset(y->data, 0, qm_tensor_bytes(y));
            return QM_OK;
        }
    }
    equation e;
    QM_TRY(read_equation(call, &e));
    for (int a = 0; a < e.output.count; a++)
        e.uses[e.output.labels[a]]++;
    operand product = {.data = &(double){1}};
    for (size_t i = 0; i < call->node->input_count; i++)
        QM_TRY(multiply_input(call, &e, i, &product));
    qm_convert(y->dtype, y->data, QM_FLOAT64, product.data, qm_tensor_count(y));
    return QM_OK;
}

static int einsum_rank(const qm_node *node)
{
    const char *arrow = strstr(qm_attr_string(node, "equation", ""), "->");
    return arrow && !strchr(arrow, '.') ? count_letters(arrow + 2) : QM_UNKNOWN;
}

const qm_op qm_einsum_ops[] = {
    QM_OP(Einsum, 1, QM_VARIADIC, einsum_shape, einsum, .rank = einsum_rank),
    {0},
};
