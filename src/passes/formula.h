/* Reading a piece of a graph as a formula in one value, x.
 *
 * Exporters order and bracket the same arithmetic in more ways than patterns could list. So the
 * arithmetic is multiplied out into a polynomial, which is the same for all of them, and whoever
 * looks for a formula gives symbols to the other things in it. */
#ifndef QM_PASSES_FORMULA_H
#define QM_PASSES_FORMULA_H

#include "graph/rewrite.h"
#include "passes/polynomial.h"

enum { QM_X }; /* the first symbol */
enum { QM_FORMULA_NODES = 32 };

typedef struct qm_formula qm_formula;

/* Reads a value that is not x, a number or plain arithmetic. False if it has no place here. */
typedef bool qm_leaf_fn(qm_formula *formula, qm_value *value, qm_polynomial *out);

struct qm_formula {
    qm_node *root;
    qm_value *x;
    qm_leaf_fn *leaf;
    void *context;  /* for `leaf` */
    int divisor;    /* the one symbol that may be divided by; QM_X for none */
    bool collapsed; /* what is being read lacks an axis of x, and so cannot be combined with it */

    const qm_node *nodes[QM_FORMULA_NODES]; /* those that have been read */
    size_t node_count, steps;
};

/* Offers `attempt` a fresh formula for each value that could be the x of `root`, until it returns
 * true. Unless an operator that `is_landmark` accepts comes shortly before `root`, none is. */
bool qm_formula_search(qm_node *root, bool (*is_landmark)(const qm_node *),
                       bool (*attempt)(qm_formula *));

bool qm_formula_read(qm_formula *formula, qm_value *value, qm_polynomial *out);
/* Reads the root's result. False also if anything else uses a value inside the formula. */
bool qm_formula_read_whole(qm_formula *formula, qm_polynomial *out);
/* Compares as closely as the type of x can hold a constant, or as exporters write one. */
bool qm_formula_is(const qm_formula *formula, const qm_polynomial *p, const qm_polynomial *wanted);

/* The number in a constant of one element; NaN for any other value, and for NULL. */
double qm_value_number(const qm_value *value);

/* Puts `op` of x in the root's place. The rest of the formula is left to be swept away. */
qm_node *qm_formula_replace(const qm_formula *formula, const char *op);

#endif
