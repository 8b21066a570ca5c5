#include "board.h"

enum { WRITE_TEXT = 0x04, EXIT_WITH_STATUS = 0x20, APPLICATION_EXIT = 0x20026 };
enum { TICK_NS = 40, INSTRUCTION_NS = 128 };

/* It counts down. The linker script places it. */
extern volatile struct {
    uint32_t enabled, value, reload;
} timer;

static void semihost(uint32_t operation, const void *argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text)
{
    semihost(WRITE_TEXT, text);
}

void board_print_number(uint32_t number)
{
    char digits[11], *first = digits + sizeof digits - 1;
    *first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    board_print(first);
}

void board_exit(int status)
{
    const uint32_t reason[2] = {APPLICATION_EXIT, (uint32_t)status};
    semihost(EXIT_WITH_STATUS, reason);
}

void board_start_counting(void)
{
    timer.reload = timer.value = UINT32_MAX;
    timer.enabled = 1;
}

uint32_t board_instructions(void)
{
    return (uint32_t)((uint64_t)(UINT32_MAX - timer.value) * TICK_NS / INSTRUCTION_NS);
}
