#include "cli/files.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output.h"

static exit_code cannot_write(const char *path, int cause)
{
    complain("%s: cannot write: %s", path, strerror(cause));
    return EXIT_FAILED;
}

static file_path folder_of(const char *path)
{
    file_path copy, folder;
    (void)snprintf(copy.text, sizeof copy.text, "%s", path);
    (void)snprintf(folder.text, sizeof folder.text, "%s", dirname(copy.text));
    return folder;
}

/* ---- Checking ---- */

static bool are_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_at(const struct stat *file, const char *path)
{
    struct stat other;
    return path && stat(path, &other) == 0 && are_same(file, &other);
}

static const char *among_samples(const qm_data *data, const struct stat *file)
{
    const char *path = NULL;
    for (size_t i = 0; data && (path = qm_data_file(data, i)) && !is_at(file, path);)
        i++;
    return path;
}

static const char *among_settings(const cli *c, const struct stat *file)
{
    const char *path;
    for (size_t i = 0; c->target && (path = qm_target_file(c->target, i)); i++)
        if (is_at(file, path))
            return path;
    for (size_t i = 0; c->recipe && (path = qm_recipe_file(c->recipe, i)); i++)
        if (is_at(file, path))
            return path;
    for (size_t i = 0; i < COUNT(c->stats) && c->stats[i]; i++)
        if (is_at(file, c->stats[i]))
            return c->stats[i];
    return is_at(file, c->values[FLAG_LABELS]) ? c->values[FLAG_LABELS] : NULL;
}

/* NULL unless the file is one that the command reads. */
static const char *among_inputs(const cli *c, const struct stat *file)
{
    const char *path;
    for (size_t m = 0; m < COUNT(c->models) && c->models[m]; m++)
        for (size_t i = 0; (path = qm_model_file(c->models[m], i)); i++)
            if (is_at(file, path))
                return path;
    if ((path = among_samples(c->data, file)) || (path = among_samples(c->validation, file)))
        return path;
    return among_settings(c, file);
}

/* NULL unless the file is among these paths, or takes what the command prints. */
static const char *among_outputs(const char *const *paths, size_t count, const struct stat *file)
{
    for (size_t i = 0; i < count; i++)
        if (is_at(file, paths[i]))
            return paths[i];
    struct stat printed;
    return S_ISREG(file->st_mode) && fstat(STDOUT_FILENO, &printed) == 0 && are_same(file, &printed)
               ? "standard output"
               : NULL;
}

static exit_code check_existing(const cli *c, const char *const *paths, size_t index,
                                const struct stat *file)
{
    const char *path = paths[index], *other;
    if ((other = among_inputs(c, file)))
        complain("%s: the output would overwrite the input %s", path, other);
    else if ((other = among_outputs(paths, index, file)))
        complain("%s: the output would overwrite another: it is the same file as %s", path, other);
    else if (S_ISDIR(file->st_mode))
        return cannot_write(path, EISDIR);
    else if (!S_ISREG(file->st_mode))
        complain("%s: cannot write: it is not a regular file", path);
    else
        return access(path, W_OK) == 0 ? EXIT_DONE : cannot_write(path, errno);
    return EXIT_FAILED;
}

/* Whoever gives such a name expects a format that the file would not have. */
static exit_code check_ending(const char *path)
{
    static const char *const foreign[] = {".gguf", ".npy",         ".pt",    ".pte",
                                          ".pth",  ".safetensors", ".tflite"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT(foreign); i++) {
        if (strcmp(ending, foreign[i]) != 0)
            continue;
        complain("%s: cannot write %s files: a model is written as .onnx, and results as .npz",
                 path, ending);
        return EXIT_FAILED;
    }
    return EXIT_DONE;
}

exit_code check_outputs(const cli *c, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct stat file;
        if (stat(paths[i], &file) == 0)
            CLI_TRY(check_existing(c, paths, i, &file));
        CLI_TRY(check_ending(paths[i]));
        if (access(folder_of(paths[i]).text, W_OK) != 0)
            return cannot_write(paths[i], errno);
    }
    return EXIT_DONE;
}

/* ---- Writing ---- */

static FILE *create_draft(const char *path, file_path *draft)
{
    enum { MOST_ATTEMPTS = 1000 };
    FILE *stream = NULL;
    errno = EEXIST; /* a killed process may have had the same number */
    for (int attempt = 0; !stream && errno == EEXIST && attempt < MOST_ATTEMPTS; attempt++) {
        (void)snprintf(draft->text, sizeof draft->text, "%.*s/.qmill-%ld-%d.part", PATH_MAX,
                       folder_of(path).text, (long)getpid(), attempt);
        stream = fopen(draft->text, "wx");
    }
    return stream;
}

static exit_code fill_and_close(FILE *stream, const char *path, const char *text)
{
    const bool written =
        fputs(text, stream) >= 0 && fflush(stream) == 0 && fsync(fileno(stream)) == 0;
    const int cause = errno;
    if (fclose(stream) == 0 && written)
        return EXIT_DONE;
    return cannot_write(path, written ? errno : cause);
}

static exit_code write_draft(cli *c, const char *path, const char *text, exit_code (*first)(cli *c))
{
    file_path draft;
    FILE *stream = create_draft(path, &draft);
    if (!stream)
        return cannot_write(path, errno);
    exit_code code = fill_and_close(stream, path, text);
    if (code == EXIT_DONE && first)
        code = first(c);
    if (code == EXIT_DONE && rename(draft.text, path) != 0)
        code = cannot_write(path, errno);
    if (code != EXIT_DONE)
        unlink(draft.text);
    return code;
}

exit_code write_file(cli *c, const char *path, const char *text, exit_code (*first)(cli *c))
{
    /* These wait until the draft is gone, as they do for the library's files. */
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    const exit_code code = write_draft(c, path, text, first);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}
