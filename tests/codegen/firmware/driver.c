/* Runs a generated model once, here or on the board. It prints the instructions of the run, and
 * then a line of hexadecimal bytes for each output. toolchains.py writes ports.h. */
#include <stddef.h>

#include "ports.h"

#if __STDC_HOSTED__
#include <stdio.h>
#define board_print(text) fputs(text, stdout)
#define board_print_number(number) printf("%d", number)
#define board_start_counting()
#define board_instructions() 0
enum { GUARD_WORDS = 0 }; /* the sanitizer's come instead */
#else
#include "board.h"
enum { GUARD_WORDS = 8 };
#endif

extern const uint8_t given[];
__asm__(".pushsection .rodata\ngiven: .incbin \"" INPUT_FILE "\"\n.popsection");

enum { ARENA_WORDS = ARENA_BYTES / sizeof(uint64_t) };
static const uint64_t litter = 0x5aa5c33c96690ff0;
static uint64_t arena[ARENA_WORDS + GUARD_WORDS];

#define DEFINE_PORT(index, size) static _Alignas(float) uint8_t port##index[size];
#define LIST_PORT(index, size) {port##index, size},
#define PASS_PORT(index, size) , (void *)port##index
#define APPLY(function, ...) function(__VA_ARGS__)

PORTS(DEFINE_PORT)
static const struct {
    uint8_t *bytes;
    size_t size;
} ports[] = {PORTS(LIST_PORT)};

static void print_bytes(const uint8_t *bytes, size_t size)
{
    char text[1025];
    for (size_t i = 0, used = 0; i < size; i++) {
        text[used++] = "0123456789abcdef"[bytes[i] / 16];
        text[used++] = "0123456789abcdef"[bytes[i] % 16];
        if (used == sizeof text - 1 || i == size - 1) {
            text[used] = '\0';
            board_print(text);
            used = 0;
        }
    }
}

int main(void)
{
    for (size_t i = 0, at = 0; i < INPUTS; at += ports[i++].size)
        __builtin_memcpy(ports[i].bytes, given + at, ports[i].size);
    for (size_t i = 0; i < ARENA_WORDS + GUARD_WORDS; i++)
        arena[i] = litter;

    board_start_counting();
    APPLY(RUN, arena PORTS(PASS_PORT));
    board_print_number(board_instructions());

    for (size_t i = INPUTS; i < sizeof ports / sizeof *ports; i++) {
        board_print("\n");
        print_bytes(ports[i].bytes, ports[i].size);
    }
    int damage = 0;
    for (size_t i = ARENA_WORDS; i < ARENA_WORDS + GUARD_WORDS; i++)
        damage |= arena[i] != litter;
    for (size_t i = 0, at = 0; i < INPUTS; i++)
        for (size_t k = 0; k < ports[i].size; k++)
            damage |= ports[i].bytes[k] != given[at++];
    return damage;
}
