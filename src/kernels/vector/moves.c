#include "kernels/vector/vec.h"

enum { ROWS = 4 };

INLINE vpiece load_piece(const uint8_t *from)
{
    vpiece piece;
    __builtin_memcpy(&piece, from, sizeof piece);
    return piece;
}

/* Each piece stores what has been picked so far, which costs less than a branch. */
INLINE void shuffle_rows(qm_shuffle s, size_t first, size_t rows, const uint8_t *x, uint8_t *y)
{
    const uint8_t *from[ROWS];
    vpiece picked[ROWS];
    UNROLL
    for (size_t m = 0; m < rows; m++) {
        from[m] = x + (size_t)s.starts[first + m] * s.element_size;
        picked[m] = (vpiece){0};
    }
    for (const qm_piece *piece = s.pieces; piece < s.pieces + s.piece_count; piece++) {
        const vpiece picks = load_piece(piece->picks);
        const size_t source = piece->from, to = piece->to;
        UNROLL
        for (size_t m = 0; m < rows; m++) {
            const vpiece bytes = picked[m] =
                pick_bytes(picked[m], load_piece(from[m] + source), picks);
            __builtin_memcpy(y + (first + m) * s.length + to, &bytes, sizeof bytes);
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

void INSTALL(moves)(qm_kernels *table)
{
    table->shuffle = shuffle;
    table->interleave = interleave;
}
