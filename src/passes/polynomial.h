/* Small polynomials in a few symbols. An operation that would outgrow them returns false. */
#ifndef QM_PASSES_POLYNOMIAL_H
#define QM_PASSES_POLYNOMIAL_H

#include <stdbool.h>
#include <stddef.h>

enum { QM_SYMBOLS = 6, QM_MONOMIALS = 6 };

typedef struct {
    double factor;
    int powers[QM_SYMBOLS];
} qm_monomial;

/* No two terms have the same powers. */
typedef struct {
    size_t count;
    qm_monomial terms[QM_MONOMIALS];
} qm_polynomial;

qm_polynomial qm_polynomial_number(double number);
qm_polynomial qm_polynomial_symbol(int symbol);

/* sum += factor * other */
bool qm_polynomial_add(qm_polynomial *sum, const qm_polynomial *other, double factor);
bool qm_polynomial_multiply(qm_polynomial *product, const qm_polynomial *other);

/* The factor of the term that has no symbol. */
double qm_polynomial_constant(const qm_polynomial *p);
/* Whether each factor is within the relative `tolerance` of the wanted one. */
bool qm_polynomial_is(const qm_polynomial *p, const qm_polynomial *wanted, double tolerance);

#endif
