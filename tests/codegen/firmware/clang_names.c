/* What clang calls memcpy() and memset() on Arm. A C library would have these. */
#include <stddef.h>

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

#define DEFINE_FOR(alignment)                                                                      \
    void __aeabi_memcpy##alignment(void *to, const void *from, size_t size)                        \
    {                                                                                              \
        memcpy(to, from, size);                                                                    \
    }                                                                                              \
    void __aeabi_memset##alignment(void *to, size_t size, int byte)                                \
    {                                                                                              \
        memset(to, byte, size);                                                                    \
    }                                                                                              \
    void __aeabi_memclr##alignment(void *to, size_t size)                                          \
    {                                                                                              \
        memset(to, 0, size);                                                                       \
    }

DEFINE_FOR()
DEFINE_FOR(4)
DEFINE_FOR(8)
