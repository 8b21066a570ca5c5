#include "passes/polynomial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HIGHEST_POWER = 4 };

qm_polynomial qm_polynomial_number(double number)
{
    return (qm_polynomial){1, {{.factor = number}}};
}

qm_polynomial qm_polynomial_symbol(int symbol)
{
    qm_polynomial p = qm_polynomial_number(1);
    p.terms[0].powers[symbol] = 1;
    return p;
}

/* The index of the term with the same powers, or the count if there is none. */
static size_t find_like(const qm_polynomial *p, const qm_monomial *term)
{
    size_t i = 0;
    while (i < p->count && memcmp(p->terms[i].powers, term->powers, sizeof term->powers) != 0)
        i++;
    return i;
}

static double factor_of(const qm_polynomial *p, const qm_monomial *term)
{
    const size_t i = find_like(p, term);
    return i < p->count ? p->terms[i].factor : 0;
}

bool qm_polynomial_add(qm_polynomial *sum, const qm_polynomial *other, double factor)
{
    for (size_t i = 0; i < other->count; i++) {
        qm_monomial term = other->terms[i];
        const size_t at = find_like(sum, &term);
        if (at == QM_MONOMIALS)
            return false;
        term.factor = factor_of(sum, &term) + factor * term.factor;
        sum->terms[at] = term;
        sum->count += at == sum->count;
    }
    return true;
}

bool qm_polynomial_multiply(qm_polynomial *product, const qm_polynomial *other)
{
    qm_polynomial result = {0};
    for (size_t i = 0; i < other->count; i++) {
        qm_polynomial part = *product;
        for (qm_monomial *term = part.terms; term < part.terms + part.count; term++) {
            for (size_t s = 0; s < QM_SYMBOLS; s++) {
                term->powers[s] += other->terms[i].powers[s];
                if (abs(term->powers[s]) > HIGHEST_POWER)
                    return false;
            }
        }
        if (!qm_polynomial_add(&result, &part, other->terms[i].factor))
            return false;
    }
    *product = result;
    return true;
}

double qm_polynomial_constant(const qm_polynomial *p)
{
    return factor_of(p, &(qm_monomial){0});
}

static bool has_terms_near(const qm_polynomial *p, const qm_polynomial *other, double tolerance)
{
    for (const qm_monomial *term = other->terms; term < other->terms + other->count; term++)
        if (!(fabs(factor_of(p, term) - term->factor) <= tolerance * fabs(term->factor)))
            return false;
    return true;
}

bool qm_polynomial_is(const qm_polynomial *p, const qm_polynomial *wanted, double tolerance)
{
    return has_terms_near(p, wanted, tolerance) && has_terms_near(wanted, p, tolerance);
}
