/* On the board: the Arm forms against the scalar ones, on seeded shapes and values. It prints how
 * many trials each shortcut had, or else the first trial that fails. */
#include "board.h"
#include "kernels/layers/products.h"

#if !QM_ARM_DSP
#error "this processor has no DSP forms"
#endif

enum { TRIALS = 1500, MOST_CHANNELS = 80, MOST_DEPTH = 72, MOST_ROWS = 5, MOST_TAPS = 10 };
enum { OUTPUT_WORDS = MOST_ROWS * (MOST_CHANNELS + 3) + 1, SHORTCUTS = QM_ONE_FACTOR + 1 };

static uint32_t seed = 1;
static bool extreme; /* the values should be the worst there are */

static uint32_t draw_word(void)
{
    seed ^= seed << 13;
    seed ^= seed >> 17;
    return seed ^= seed << 5;
}

static int32_t draw(int32_t least, int32_t most)
{
    return least + (int32_t)(draw_word() % (uint32_t)(most - least + 1));
}

static void draw_bytes(void *bytes, size_t count)
{
    static const uint8_t ends[] = {0, 127, 128, 255};
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)bytes)[i] = extreme ? ends[draw(0, 3)] : (uint8_t)draw_word();
}

/* Four biases and then `bytes` weights, over and over. Few weights make small sums, and so ties. */
static void draw_panels(int32_t *words, size_t panels, size_t bytes)
{
    const bool sparse = draw(0, 2) == 0;
    for (size_t panel = 0; panel < panels; panel++, words += bytes / sizeof *words) {
        for (size_t i = 0; i < QM_QUAD; i++)
            *words++ = !extreme ? draw(-600, 600) : draw(0, 1) ? INT32_MAX : INT32_MIN;
        draw_bytes(words, bytes);
        for (size_t i = 0; sparse && i < bytes / sizeof *words; i++)
            words[i] = 0;
    }
}

static qm_requant draw_requant(void)
{
    enum { ROOM = MOST_CHANNELS + 3 };
    static float scale[ROOM];
    static int32_t multiplier[ROOM], shift[ROOM], second_shift[ROOM];
    const int32_t form = draw(0, 4);
    for (size_t c = 0; c < ROOM; c++) {
        const int32_t bits = extreme ? draw(1, 31) : draw(1, 10);
        multiplier[c] = draw(0, 2) ? draw(1 << 30, INT32_MAX) : draw(0, 1) ? 1 << 30 : INT32_MAX;
        scale[c] = (float)multiplier[c] * 0x1p-30F / (float)(1U << bits);
        shift[c] = form == 0 ? 31 : form == 1 ? 32 + (bits < 30 ? bits : 30) : draw(1, 62);
        second_shift[c] = form == 1 ? 0 : bits;
    }
    const bool narrow = draw(0, 1);
    const int32_t min = narrow ? draw(0, 255) : 0;
    return (qm_requant){.kind = form < 3    ? QM_REQUANT_FIXED
                                : form == 3 ? QM_REQUANT_FLOAT
                                            : QM_REQUANT_NONE,
                        .zero_point = draw(0, 255),
                        .min = min,
                        .max = narrow ? draw(min, 255) : 255,
                        .scale = scale,
                        .multiplier = multiplier,
                        .shift = shift,
                        .second_shift = second_shift};
}

static uint32_t outputs[2][OUTPUT_WORDS], trials_by_shortcut[SHORTCUTS];
static int32_t packed[MOST_CHANNELS * (1 + MOST_DEPTH / 4)];

/* Codes may start anywhere. */
static void *output_for(size_t form, const qm_requant *requant, size_t misalignment)
{
    return (uint8_t *)outputs[form] + (requant->kind == QM_REQUANT_NONE ? 0 : misalignment);
}

static qm_shortcut try_gemm(const qm_requant *requant, size_t misalignment)
{
    static uint8_t a[MOST_ROWS * (MOST_DEPTH + 3) + 3];
    static int32_t row_sums[MOST_ROWS], zero_points[MOST_CHANNELS + 3], wide[MOST_DEPTH];
    const size_t channel = (size_t)draw(0, 3);
    qm_gemm gemm = {.rows = (size_t)draw(1, MOST_ROWS),
                    .columns = (size_t)draw(1, MOST_CHANNELS),
                    .depth = 4 * (size_t)draw(1, MOST_DEPTH / 4),
                    .a = a + draw(0, 3),
                    .panel = packed};
    gemm.a_stride = gemm.depth + (size_t)draw(0, 3);
    gemm.c_stride = gemm.columns + (size_t)draw(0, 3);
    draw_bytes(a, sizeof a);
    draw_panels(packed, (gemm.columns + QM_QUAD - 1) / QM_QUAD, QM_QUAD * gemm.depth);
    if (draw(0, 7) == 0) {
        draw_bytes(row_sums, sizeof row_sums);
        draw_bytes(zero_points, sizeof zero_points);
        gemm.row_sums = row_sums;
        gemm.zero_points = zero_points;
    }
    const qm_shortcut shortcut =
        gemm.row_sums ? QM_NO_SHORTCUT : qm_shortcut_for(requant, channel + gemm.columns);
    gemm.c = output_for(0, requant, misalignment);
    qm_gemm_u8_scalar(&gemm, requant, channel, QM_QUAD, QM_QUAD);
    gemm.c = output_for(1, requant, misalignment);
    qm_gemm_u8_dsp(&gemm, requant, shortcut, channel, draw(0, 3) ? wide : NULL);
    return shortcut;
}

static qm_shortcut try_depthwise(const qm_requant *requant, size_t misalignment)
{
    static uint8_t x[(MOST_ROWS + 3) * MOST_CHANNELS];
    size_t offsets[MOST_TAPS];
    qm_sweep sweep = {.pixels = (size_t)draw(1, MOST_ROWS),
                      .channels = QM_QUAD * (size_t)draw(1, MOST_CHANNELS / QM_QUAD),
                      .taps = (size_t)draw(1, MOST_TAPS),
                      .step = (size_t)draw(1, MOST_CHANNELS),
                      .offsets = offsets,
                      .in = x};
    for (size_t tap = 0; tap < sweep.taps; tap++)
        offsets[tap] = (size_t)draw(0, 3 * MOST_CHANNELS);
    draw_bytes(x, sizeof x);
    draw_panels(packed, sweep.channels / QM_QUAD, QM_QUAD * sweep.taps);
    const qm_shortcut shortcut = qm_shortcut_for(requant, sweep.channels);
    sweep.out = output_for(0, requant, misalignment);
    qm_depthwise_u8_scalar(&sweep, packed, requant);
    sweep.out = output_for(1, requant, misalignment);
    qm_depthwise_u8_dsp(&sweep, packed, requant, shortcut);
    return shortcut;
}

int main(void)
{
    for (uint32_t trial = 0; trial < TRIALS; trial++) {
        extreme = draw(0, 3) == 0;
        const qm_requant requant = draw_requant();
        trials_by_shortcut[(trial % 3 ? try_gemm : try_depthwise)(&requant, (size_t)draw(0, 3))]++;
        for (size_t i = 0; i < OUTPUT_WORDS; i++) {
            if (outputs[0][i] != outputs[1][i]) {
                board_print("the forms differ in trial ");
                board_print_number(trial);
                return 1;
            }
        }
    }
    for (size_t i = 0; i < SHORTCUTS; i++) {
        board_print_number(trials_by_shortcut[i]);
        board_print("\n");
    }
    return 0;
}
