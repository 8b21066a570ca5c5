#include "data/listing.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "data/content.h"

enum { MAX_DEPTH = 16 };

typedef struct {
    qm_arena *arena;
    size_t root_length; /* with its closing slash */
    qm_file_kind kind;
    QM_VEC(qm_listed_file) files;
    const char *skipped; /* the first file that is not data */
    qm_map entered;      /* the folders' paths, by their real paths */
} folder_walk;

/* strcasecmp() would follow the locale, and in Turkish 'I' is not the capital of 'i'. */
static bool has_extension(const char *name, const char *extension)
{
    const char *at = strrchr(name, '.');
    if (!at)
        return false;
    for (; *extension; at++, extension++)
        if (*extension != (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at))
            return false;
    return *at == '\0';
}

static qm_file_kind kind_of_name(const char *name)
{
    static const struct {
        const char *prefix, *extension;
        qm_file_kind kind;
    } patterns[] = {
        {"", ".npy", QM_FILES_ARRAYS},      {"", ".npz", QM_FILES_ARRAYS},
        {"", ".jpg", QM_FILES_IMAGES},      {"", ".jpeg", QM_FILES_IMAGES},
        {"", ".jfif", QM_FILES_IMAGES},     {"", ".png", QM_FILES_IMAGES},
        {"input_", ".pb", QM_FILES_PROTOS},
    };
    for (size_t i = 0; i < QM_COUNT(patterns); i++)
        if (strncmp(name, patterns[i].prefix, strlen(patterns[i].prefix)) == 0 &&
            has_extension(name, patterns[i].extension))
            return patterns[i].kind;
    return QM_FILES_OTHER;
}

static qm_status add_file(folder_walk *walk, const char *path, qm_file_kind kind, qm_error *err)
{
    const qm_listed_file file = {path, path + walk->root_length};
    if (walk->files.count > 0 && kind != walk->kind)
        return QM_FAIL(err, QM_ERR_DATA, "%.*s: mixes kinds of data, such as '%s' and '%s'",
                       (int)walk->root_length, path, walk->files.items[0].name, file.name);
    walk->kind = kind;
    return QM_PUSH(walk->files, file) ? QM_OK : QM_NOMEM(err);
}

static const char *separator_after(const char *folder)
{
    return *qm_path_name(folder) ? "/" : "";
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static qm_status walk_folder(folder_walk *walk, const char *folder, int depth, qm_error *err);

static qm_status visit(folder_walk *walk, const char *folder, const char *name, int depth,
                       qm_error *err)
{
    const char *path =
        qm_arena_printf(walk->arena, "%s%s%s", folder, separator_after(folder), name);
    if (!path)
        return QM_NOMEM(err);
    if (is_folder(path))
        return walk_folder(walk, path, depth + 1, err);
    const qm_file_kind kind = kind_of_name(name);
    if (kind == QM_FILES_OTHER && !walk->skipped)
        walk->skipped = path + walk->root_length;
    return kind == QM_FILES_OTHER ? QM_OK : add_file(walk, path, kind, err);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* alphasort() would follow the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static qm_status cannot_list(const char *folder, qm_error *err)
{
    if (errno == ENOMEM)
        return QM_NOMEM(err);
    return QM_FAIL(err, QM_ERR_IO, "%s: cannot list: %s", folder, strerror(errno));
}

/* Links to a folder would repeat its samples: without end in a loop, and nearly so in a chain. */
static qm_status enter_once(folder_walk *walk, const char *folder, qm_error *err)
{
    char *real = realpath(folder, NULL);
    if (!real)
        return cannot_list(folder, err);
    const char *key = qm_arena_string(walk->arena, real),
               *earlier = qm_map_get(&walk->entered, real);
    free(real);
    if (earlier)
        return QM_FAIL(err, QM_ERR_DATA, "%s: is the same folder as %s; remove the link", folder,
                       earlier);
    return key && qm_map_put(&walk->entered, key, (void *)folder) ? QM_OK : QM_NOMEM(err);
}

static qm_status walk_folder(folder_walk *walk, const char *folder, int depth, qm_error *err)
{
    if (depth > MAX_DEPTH)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "%s: lies more than %d folders deep", folder,
                       MAX_DEPTH);
    QM_TRY(enter_once(walk, folder, err));
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_visible, compare_names);
    if (count < 0)
        return cannot_list(folder, err);
    qm_status status = QM_OK;
    for (int i = 0; i < count; i++) {
        if (status == QM_OK)
            status = visit(walk, folder, entries[i]->d_name, depth, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static qm_status list_folder(folder_walk *walk, const char *folder, qm_error *err)
{
    walk->root_length = strlen(folder) + strlen(separator_after(folder));
    QM_TRY(walk_folder(walk, folder, 0, err));
    if (walk->files.count > 0)
        return QM_OK;
    qm_error_set(err, "%s: the folder is empty of data: no .npy, .npz, input_0.pb, JPEG or PNG",
                 folder);
    if (walk->skipped)
        qm_error_append(err, ", only files such as '%s'", walk->skipped);
    return QM_ERR_DATA;
}

/* A file that was asked for by name may have any name. Only a TensorProto has no signature. */
static qm_status list_file(folder_walk *walk, const char *path, qm_error *err)
{
    qm_file_kind kind = QM_FILES_PROTOS;
    if (!has_extension(path, ".pb")) {
        qm_content content;
        QM_TRY(qm_content_of_file(path, QM_CONTENT_ARRAYS | QM_CONTENT_IMAGE, &content, err));
        kind = content & QM_CONTENT_IMAGE ? QM_FILES_IMAGES : QM_FILES_ARRAYS;
    }
    walk->root_length = (size_t)(qm_path_name(path) - path);
    const char *copy = qm_arena_string(walk->arena, path);
    return copy ? add_file(walk, copy, kind, err) : QM_NOMEM(err);
}

qm_status qm_listing_read(const char *path, qm_arena *arena, qm_listing *out, qm_error *err)
{
    folder_walk walk = {.arena = arena};
    out->is_folder = is_folder(path);
    const qm_status status =
        out->is_folder ? list_folder(&walk, path, err) : list_file(&walk, path, err);
    out->kind = walk.kind;
    out->count = walk.files.count;
    out->items = qm_arena_copy(arena, walk.files.items, out->count, sizeof *out->items);
    free(walk.files.items);
    qm_map_free(&walk.entered);
    QM_TRY(status);
    return out->items ? QM_OK : QM_NOMEM(err);
}
