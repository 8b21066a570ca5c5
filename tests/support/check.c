#include "support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

bool is_error(qm_status got, qm_status wanted, const qm_error *err, const char *words)
{
    return got == wanted && strstr(err->message, words);
}

/* The high half of a 64-bit linear congruential generator. */
static uint32_t random_bits(rng *source)
{
    source->state = source->state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(source->state >> 32);
}

int64_t random_int(rng *source, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(source) % (uint64_t)(high - low + 1));
}

float random_float(rng *source, float low, float high)
{
    return low + (high - low) * (float)(random_bits(source) * 0x1p-32);
}

static qm_arena paths;
static char *folder;

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    qm_arena_free(&paths);
}

const char *scratch_path(const char *name)
{
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = qm_arena_printf(&paths, "%s/qmill-test-XXXXXX", parent ? parent : "/tmp");
        EXPECT(folder && mkdtemp(folder) && atexit(remove_folder) == 0, "no scratch folder");
    }
    return qm_arena_printf(&paths, "%s/%s", folder, name);
}

const char *scratch_file(const char *name, const void *bytes, size_t size)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s",
           path);
    return path;
}
