/* Prints how many billion int8 multiply-accumulates a second one core can sum into 32 bits, with
 * every operand in a register. The argument is avx2 or avx512vnni. */
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { SUMS = 12, LOOPS = 1000 * 1000, TRIES = 50 };

#define FOR_EACH_SUM(text)                                                                         \
    for (int loop = 0; loop < LOOPS; loop++)                                                       \
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n" text ".endr"                 \
                     :                                                                             \
                     :                                                                             \
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",     \
                       "xmm9", "xmm10", "xmm11", "xmm15")

/* Each returns the bytes that its instructions multiply at once. */
static int run_avx2(void)
{
    FOR_EACH_SUM("vpmaddubsw %%ymm12, %%ymm13, %%ymm15\n"
                 "vpmaddwd %%ymm14, %%ymm15, %%ymm15\n"
                 "vpaddd %%ymm15, %%ymm\\n, %%ymm\\n\n");
    return 32;
}

static int run_avx512_vnni(void)
{
    FOR_EACH_SUM("vpdpbusd %%zmm12, %%zmm13, %%zmm\\n\n");
    return 64;
}

static double seconds(void)
{
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 2 || (strcmp(argv[1], "avx2") != 0 && strcmp(argv[1], "avx512vnni") != 0))
        return 2;
    double best = 0;
    for (int i = 0; i < TRIES; i++) {
        const double start = seconds();
        const int bytes = strcmp(argv[1], "avx2") == 0 ? run_avx2() : run_avx512_vnni();
        const double rate = 1e-9 * bytes * SUMS * LOOPS / (seconds() - start);
        best = rate > best ? rate : best;
    }
    printf("%.1f\n", best);
    return 0;
}
