#include "kernels/x86/vec.h"

enum { ROWS = 4 };

/* Each piece stores what has been picked so far, which costs less than a branch. */
INLINE void shuffle_rows(qm_shuffle s, size_t first, size_t rows, const uint8_t *x, uint8_t *y)
{
    const uint8_t *from[ROWS];
    __m128i picked[ROWS];
    UNROLL
    for (size_t m = 0; m < rows; m++) {
        from[m] = x + (size_t)s.starts[first + m] * s.element_size;
        picked[m] = _mm_setzero_si128();
    }
    for (size_t i = 0; i < s.piece_count; i++) {
        const qm_piece piece = s.pieces[i];
        const __m128i picks = _mm_loadu_si128((const void *)s.pieces[i].picks);
        UNROLL
        for (size_t m = 0; m < rows; m++) {
            const __m128i bytes = _mm_loadu_si128((const void *)(from[m] + piece.from));
            picked[m] = _mm_blendv_epi8(_mm_shuffle_epi8(bytes, picks), picked[m], picks);
            _mm_storeu_si128((void *)(y + (first + m) * s.length + piece.to), picked[m]);
        }
    }
}

static void shuffle(const qm_shuffle *s, const uint8_t *x, uint8_t *y)
{
    size_t row = 0;
    for (; row + ROWS <= s->rows; row += ROWS)
        shuffle_rows(*s, row, ROWS, x, y);
    for (; row < s->rows; row++)
        shuffle_rows(*s, row, 1, x, y);
}

static void interleave(size_t count, const uint8_t *x, size_t stride, uint8_t *y)
{
    qm_interleave_planes(count, x, stride, y);
}

void qm_install_moves_avx2(qm_kernels *table)
{
    table->shuffle = shuffle;
    table->interleave = interleave;
}
