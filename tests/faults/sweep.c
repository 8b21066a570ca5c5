#include "faults/sweep.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "faults/hooks/allocator.h"
#include "quant/digest.h"

enum { MOST_ALLOCATIONS = 1 << 20, PLACES = 1 << 18, MOST_CALLS = 40, MOST_SHOWN = 8 };

/* A place is the innermost calls that lead to an allocation. The sanitizers leave time for fewer.
 */
#ifdef __SANITIZE_ADDRESS__
enum { SANITIZED = true, CALLS_OF_A_PLACE = 7 };
#else
enum { SANITIZED = false, CALLS_OF_A_PLACE = 9 };
#endif

void note_bytes(trial *t, const void *bytes, size_t size)
{
    t->digest = qm_digest_bytes(t->digest, bytes, size);
}

void note_text(trial *t, const char *text)
{
    note_bytes(t, text, strlen(text));
}

/* ---- Choosing the allocations ---- */

static size_t made, first_refused, last_refused;
static bool is_first_at_its_place[MOST_ALLOCATIONS];
static uint64_t places[PLACES]; /* of all jobs so far */
static void *refused_in[MOST_CALLS];
static int refused_depth;

static bool refuse_chosen(void)
{
    const size_t index = made++;
    if (index == first_refused)
        refused_depth = backtrace(refused_in, MOST_CALLS);
    return index >= first_refused && index <= last_refused;
}

static bool note_place(void)
{
    void *calls[CALLS_OF_A_PLACE] = {0};
    backtrace(calls, CALLS_OF_A_PLACE);
    const uint64_t place = qm_digest_bytes(0, calls, sizeof calls);
    size_t slot = place % PLACES;
    while (places[slot] && places[slot] != place)
        slot = (slot + 1) % PLACES;
    is_first_at_its_place[made++ % MOST_ALLOCATIONS] = !places[slot];
    places[slot] = place;
    return false;
}

/* These two lose some of their own memory when an allocation of theirs fails. */
static bool was_refused_in_a_leaky_library(void)
{
    for (int i = 0; i < refused_depth; i++) {
        Dl_info info;
        if (dladdr(refused_in[i], &info) &&
            (strstr(info.dli_fname, "libzip") || strstr(info.dli_fname, "libyaml")))
            return true;
    }
    return false;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer asks for it by this name. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libzip\nleak:libyaml\nleak:ld-linux\n"; /* the last is for backtrace() */
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- One run ---- */

typedef struct {
    qm_status status;
    uint64_t digest, files; /* the second is 0 if the folder is empty */
    qm_error err;
} result;

static uint64_t written;

/* The digests are added up, since files come in any order. */
static int take_file(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    qm_bytes bytes = {0};
    (void)info;
    if (walk->level == 0)
        return 0;
    if (kind == FTW_F)
        assert_int_equal(qm_file_map(path, &bytes, NULL), QM_OK);
    written += qm_digest_bytes(qm_digest_bytes(0, path, strlen(path)), bytes.data, bytes.size);
    qm_file_unmap(&bytes);
    return remove(path);
}

static result run(job_fn *job, trial t, refusal_fn *refuses)
{
    made = 0;
    refuse_allocations(refuses);
    const qm_status status = job(&t);
    refuse_allocations(NULL);
    written = 0;
    assert_int_equal(nftw(t.folder, take_file, 4, FTW_DEPTH | FTW_PHYS), 0);
    return (result){status, t.digest, written, t.err};
}

static size_t open_files(void)
{
    size_t count = 0;
    for (int file = 0; file < 16; file++)
        count += fcntl(file, F_GETFD) != -1;
    return count;
}

/* What is wrong with a run that has the chosen allocations refused, or NULL. */
static const char *fault_in(job_fn *job, trial blank, const result *clean, result *got)
{
    /* A source of samples holds on to the last, so only what keeps growing is a leak. */
    bool grew = true;
    for (int attempt = 0; grew && attempt < 4; attempt++) {
        const size_t bytes = live_bytes(), files = open_files();
        *got = run(job, blank, refuse_chosen);
        grew = live_bytes() > bytes || open_files() > files;
    }
    if (got->status == QM_OK && (got->digest != clean->digest || got->files != clean->files))
        return "another result";
    if (got->status != QM_OK && got->status != QM_ERR_NOMEM)
        return "another error";
    if (got->status != QM_OK && got->files)
        return "files left";
    return grew && !was_refused_in_a_leaky_library() ? "a leak" : NULL;
}

void sweep(const char *title, job_fn *job, const void *subject, thoroughness wanted)
{
    const bool takes_all =
        (wanted == EVERY_ALLOCATION && !SANITIZED) || getenv("QMILL_EVERY_ALLOCATION");
    const trial blank = {subject, .folder = scratch_path("written")};
    mkdir(blank.folder, 0777);
    /* The C library keeps some of what it allocates the first time. */
    backtrace(&(void *){NULL}, 1);
    const result clean = run(job, blank, NULL);
    EXPECT(clean.status == QM_OK, "%s: %s", title, clean.err.message);
    (void)run(job, blank, note_place);
    const size_t count = made;
    assert_in_range(count, 1, MOST_ALLOCATIONS);

    size_t faults = 0, tried = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const bool lasts = i % 2;
        first_refused = i / 2;
        last_refused = lasts ? SIZE_MAX : first_refused;
        if (!takes_all && !is_first_at_its_place[first_refused])
            continue;
        tried++;
        result got;
        const char *fault = fault_in(job, blank, &clean, &got);
        if (!fault || faults++ >= MOST_SHOWN)
            continue;
        print_error("%s: %s after allocation %zu of %zu failed%s: %s\n", title, fault,
                    first_refused, count, lasts ? " for good" : "", got.err.message);
        backtrace_symbols_fd(refused_in, refused_depth, STDERR_FILENO); /* for addr2line -f */
    }
    print_message("%s: %zu of %zu allocations\n", title, tried / 2, count);
    EXPECT(faults == 0, "%s: %zu faults", title, faults);
}
