#include "kernels/forms.h"

static size_t source_byte(const int32_t *sources, size_t size, size_t at)
{
    return (size_t)sources[at / size] * size + at % size;
}

/* Picks what it can of the bytes that are still `wanted`, from the lowest on. Returns the rest. */
static unsigned cut_piece(const int32_t *sources, size_t size, unsigned wanted, qm_piece *piece)
{
    size_t from = SIZE_MAX;
    for (size_t i = 0; i < QM_PIECE; i++)
        if (wanted >> i & 1 && source_byte(sources, size, piece->to + i) < from)
            from = source_byte(sources, size, piece->to + i);
    piece->from = (uint32_t)from;
    for (size_t i = 0; i < QM_PIECE; i++) {
        const size_t pick = source_byte(sources, size, piece->to + i) - from;
        const bool picked = wanted >> i & 1 && pick < QM_PIECE;
        piece->picks[i] = picked ? (uint8_t)pick : QM_NO_PICK;
        wanted ^= (unsigned)picked << i;
    }
    return wanted;
}

size_t qm_cut_pieces(const int32_t *sources, size_t count, size_t element_size, qm_piece *pieces,
                     size_t most)
{
    const size_t length = count * element_size;
    size_t cut = 0;
    for (size_t to = 0; length >= QM_PIECE && to < length; to += QM_PIECE) {
        for (unsigned wanted = (1U << QM_PIECE) - 1; wanted; cut++) {
            if (cut == most)
                return 0;
            /* The last overlaps the one before. */
            pieces[cut].to = (uint32_t)(to + QM_PIECE <= length ? to : length - QM_PIECE);
            wanted = cut_piece(sources, element_size, wanted, &pieces[cut]);
        }
    }
    return cut;
}

static void shuffle(const qm_shuffle *s, const uint8_t *x, uint8_t *y)
{
    for (size_t row = 0; row < s->rows; row++, y += s->length) {
        const uint8_t *from = x + (size_t)s->starts[row] * s->element_size;
        for (const qm_piece *piece = s->pieces; piece < s->pieces + s->piece_count; piece++)
            for (size_t i = 0; i < QM_PIECE; i++)
                if (piece->picks[i] != QM_NO_PICK)
                    y[piece->to + i] = from[piece->from + piece->picks[i]];
    }
}

static void interleave(size_t count, const uint8_t *x, size_t stride, uint8_t *y)
{
    qm_interleave_planes(count, x, stride, y);
}

void qm_install_moves_scalar(qm_kernels *table)
{
    table->shuffle = shuffle;
    table->interleave = interleave;
}
