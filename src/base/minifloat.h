/* The floats of 16 bits and fewer, which C lacks. One codec serves them all. */
#ifndef QM_BASE_MINIFLOAT_H
#define QM_BASE_MINIFLOAT_H

/* What a format does with the codes that are not ordinary numbers. */
typedef enum {
    QM_MINIFLOAT_IEEE,     /* the top exponent holds the infinities and the NaNs */
    QM_MINIFLOAT_FN,       /* no infinity; the top code is NaN */
    QM_MINIFLOAT_FNUZ,     /* no infinity; the code of minus zero is NaN */
    QM_MINIFLOAT_FINITE,   /* only numbers */
    QM_MINIFLOAT_EXPONENT, /* only positive powers of two; the top code is NaN */
} qm_minifloat_kind;

typedef struct {
    int exponent_bits, fraction_bits, bias;
    qm_minifloat_kind kind;
} qm_minifloat;

double qm_minifloat_decode(const qm_minifloat *format, unsigned code);
/* Rounds ties to even. What is too large becomes the first of these that the format has: infinity,
 * NaN, its largest number. */
unsigned qm_minifloat_encode(const qm_minifloat *format, double value);
double qm_minifloat_largest(const qm_minifloat *format);

#endif
