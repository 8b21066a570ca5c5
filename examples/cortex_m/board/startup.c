/* From reset to main(). */
#include "board.h"

/* The linker script places these. */
extern const uint32_t data_image[];
extern uint32_t data_start[], data_end[], bss_start[], bss_end[], stack_top[];
extern volatile uint32_t coprocessor_access;

int main(void);
void reset(void);

void reset(void)
{
    coprocessor_access = 0xf << 20; /* turns the floating-point unit on */
    __asm__ volatile("dsb\nisb");
    const uint32_t *from = data_image;
    for (uint32_t *word = data_start; word != data_end; word++)
        *word = *from++;
    for (uint32_t *word = bss_start; word != bss_end; word++)
        *word = 0;
    board_exit(main());
}

static void fault(void)
{
    board_print("fault\n");
    board_exit(2);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
