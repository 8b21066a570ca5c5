/* Arm's MPS2 board with a Cortex-M4, as qemu-system-arm emulates it. Text and the status that
 * main() returns go to the debugger, which is the emulator. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

void board_print(const char *text);
void board_print_number(uint32_t number);
void board_exit(int status);

/* Under `-icount shift=7`: the instructions between the two calls, up to 1.3 billion. */
void board_start_counting(void);
uint32_t board_instructions(void);

#endif
