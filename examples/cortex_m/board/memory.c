/* All that generated code needs of a C library. Leave this file out if you link one. */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

/* A Cortex-M4 loads and stores words at any address. */
typedef uint32_t __attribute__((aligned(1), may_alias)) word;

void *memcpy(void *to, const void *from, size_t size)
{
    uint8_t *y = to, *const end = y + size, *const last_word = end - size % sizeof(word);
    const uint8_t *x = from;
    for (; y != last_word; x += sizeof(word), y += sizeof(word))
        *(word *)y = *(const word *)x;
    while (y != end)
        *y++ = *x++;
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    uint8_t *y = to, *const end = y + size, *const last_word = end - size % sizeof(word);
    for (; y != last_word; y += sizeof(word))
        *(word *)y = 0x01010101U * (uint8_t)byte;
    while (y != end)
        *y++ = (uint8_t)byte;
    return to;
}
