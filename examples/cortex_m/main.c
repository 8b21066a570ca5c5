/* Classifies a picture with the generated code of the demo's model. */
#include "board/board.h"
#include "fashion.h"

enum { SIDE = 28 };

static const char picture[SIDE][SIDE + 1] = {
    "         ++########++       ", "         ############       ", "         ############       ",
    "         ############       ", "        +############       ", "        +############+      ",
    "        +############+      ", "        +#####++#####+      ", "        +#####  #####+      ",
    "        +#####  #####+      ", "        +####+  +####+      ", "        +####+  +####+      ",
    "        +####    ####+      ", "        +####    ####+      ", "         ####    ####       ",
    "         ####    ####       ", "         ####    ####       ", "         ####    ####       ",
    "         ####    ####       ", "         ####    ####       ", "         ####    ####       ",
    "         ####    ####       ", "         +###    ###+       ", "         +###    ###+       ",
    "         +###    ###+       ", "         +###    ###+       ", "         +###    ###+       ",
    "         +##+    +##+       ",
};

static const char *const classes[FASHION_OUTPUT_COUNT] = {
    "T-shirt", "trousers", "pullover", "dress", "coat",
    "sandal",  "shirt",    "sneaker",  "bag",   "boot"};

/* The model takes pixels from 0 to 1. The compiler works these codes out, so no float is left. */
#define CODE_OF(pixel)                                                                             \
    ((int8_t)((int)((pixel) / FASHION_INPUT_SCALE + 0.5) + FASHION_INPUT_ZERO_POINT))

static uint64_t arena[FASHION_ARENA_BYTES / sizeof(uint64_t)];
static int8_t image[FASHION_INPUT_COUNT], scores[FASHION_OUTPUT_COUNT];

int main(void)
{
    static const int8_t black = CODE_OF(0.0), grey = CODE_OF(0.4), white = CODE_OF(0.8);
    for (int i = 0; i < FASHION_INPUT_COUNT; i++) {
        const char dot = picture[i / SIDE][i % SIDE];
        image[i] = dot == '#' ? white : dot == '+' ? grey : black;
    }

    board_start_counting();
    fashion_run(arena, image, scores);
    const uint32_t instructions = board_instructions();

    int best = 0;
    for (int i = 1; i < FASHION_OUTPUT_COUNT; i++)
        best = scores[i] > scores[best] ? i : best;
    board_print(classes[best]);
    board_print(", in ");
    board_print_number(instructions);
    board_print(" instructions\n");
    return 0;
}
