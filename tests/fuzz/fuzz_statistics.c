/* A file of statistics, without its last digest, which no mutation would get right.
 *
 * Unless the input starts as such a file does, the header's digests are left out too. Its first
 * byte then chooses the settings, and how many shards the file stands for. */
#include <string.h>

#include "base/memory.h"
#include "fuzz/subject.h"
#include "quant/digest.h"

static const char magic[] = "qmill statistics\n";

/* Between them they use extremes, bins, the channels' sums and their peaks, and each observer. */
static const struct {
    const char *target, *recipe;
    qm_effort effort;
} settings[] = {
    {"host_int8", "version: 1", QM_EFFORT_FAST},
    {"ppl_dsp_ti_int8", "version: 1", QM_EFFORT_FAST},
    {"ppl_dsp_ti_int8", "{version: 1, overrides: [{glob: '*', observer: minmax}]}",
     QM_EFFORT_DEFAULT},
    {"host_int8",
     "{version: 1, overrides: [{glob: '*', observer: percentile}, {name: scores, observer: kl},"
     " {name: conv, observer: mse}]}",
     QM_EFFORT_DEFAULT},
};

typedef struct {
    qm_quantize_options options;
    uint8_t header[64]; /* up to the last of its digests */
    size_t header_size;
} setup;

static void copy_header(const char *path, setup *s)
{
    enum { NUMBERS = 4, MORE = 0x80 }; /* the version, and three digests */
    qm_error err;
    qm_bytes file;
    FUZZ_CHECK(qm_file_map(path, &file, &err) == QM_OK, "%s", err.message);
    s->header_size = strlen(magic);
    for (int ended = 0; ended < NUMBERS;)
        ended += file.data[s->header_size++] < MORE;
    memcpy(s->header, file.data, s->header_size);
    qm_file_unmap(&file);
}

static const setup *setup_for(size_t index)
{
    static setup setups[QM_COUNT(settings)];
    setup *s = &setups[index];
    if (s->header_size)
        return s;
    qm_error err;
    qm_target *target;
    qm_recipe *recipe;
    const qm_bytes text = {(const uint8_t *)settings[index].recipe, strlen(settings[index].recipe)};
    FUZZ_CHECK(qm_target_load(settings[index].target, &target, &err) == QM_OK &&
                   qm_recipe_load(fuzz_file("recipe.yaml", text), &recipe, &err) == QM_OK,
               "%s", err.message);
    s->options = (qm_quantize_options){sizeof s->options, target, settings[index].effort,
                                       .threads = 1, .recipe = recipe};
    const char *path = fuzz_path("true.stats");
    FUZZ_CHECK(qm_calibrate(fuzz_subject(), fuzz_subject_data(), &s->options, path, NULL, &err) ==
                   QM_OK,
               "%s", err.message);
    copy_header(path, s);
    return s;
}

static const char *write_with_digest(qm_bytes header, qm_bytes rest)
{
    const size_t size = header.size + rest.size;
    uint8_t *bytes = malloc(size + sizeof(uint64_t));
    FUZZ_CHECK(bytes, "no memory for the file");
    memcpy(bytes, header.data, header.size);
    memcpy(bytes + header.size, rest.data, rest.size);
    const uint64_t digest = qm_digest_bytes(0, bytes, size);
    memcpy(bytes + size, &digest, sizeof digest);
    const char *path = fuzz_file("shard.stats", (qm_bytes){bytes, size + sizeof digest});
    free(bytes);
    return path;
}

void fuzz_one(qm_bytes input)
{
    if (input.size == 0)
        return;
    const uint8_t choice = input.data[0];
    const setup *s = setup_for(choice % QM_COUNT(settings));
    const size_t header_size = choice == (uint8_t)magic[0] ? 1 : s->header_size;
    const char *path = write_with_digest((qm_bytes){s->header, header_size},
                                         (qm_bytes){input.data + 1, input.size - 1});
    qm_quantize_options options = s->options;
    options.stats = (const char *[]){path, path};
    options.stats_count = 1 + choice / QM_COUNT(settings) % 2;
    fuzz_quantize_subject(&options);
}
