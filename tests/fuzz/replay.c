/* A fuzzer without libFuzzer: it takes the files, and folders of files, that it is given. */
#include <ftw.h>
#include <string.h>
#include <sys/resource.h>

#include "fuzz/fuzz.h"

static size_t replayed;

static int replay(const char *path, const struct stat *info, int kind)
{
    (void)info;
    if (kind == FTW_D)
        return 0;
    (void)fprintf(stderr, "%s\n", path);
    qm_bytes file;
    qm_error err;
    FUZZ_CHECK(qm_file_map(path, &file, &err) == QM_OK, "%s", err.message);
    /* A read past the end of a mapping would go unseen. */
    uint8_t *copy = malloc(file.size ? file.size : 1);
    FUZZ_CHECK(copy, "no memory for %s", path);
    memcpy(copy, file.data, file.size);
    LLVMFuzzerTestOneInput(copy, file.size);
    free(copy);
    qm_file_unmap(&file);
    replayed++;
    return 0;
}

int main(int argc, char **argv)
{
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes, and has a cap of its own */
    setrlimit(RLIMIT_AS, &(struct rlimit){1U << 30, 1U << 30});
#endif
    for (int i = 1; i < argc; i++)
        FUZZ_CHECK(ftw(argv[i], replay, 16) == 0, "cannot read %s", argv[i]);
    FUZZ_CHECK(replayed > 0, "there is nothing to replay");
    return 0;
}
