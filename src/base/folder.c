#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* What was at `to` waits at `backup` until every file has moved. */
typedef struct {
    const char *from, *to, *backup;
    bool replaces;
} move;

typedef QM_VEC(move) move_list;

static qm_status cannot_write(const char *path, qm_error *err)
{
    return QM_FAIL(err, QM_ERR_IO, "%s: cannot write: %s", path, strerror(errno));
}

qm_status qm_folder_open(qm_folder *folder, const char *path, qm_error *err)
{
    *folder = (qm_folder){.path = path, .created = mkdir(path, 0777) == 0};
    if (!folder->created && errno != EEXIST)
        return cannot_write(path, err);
    char *staging = qm_arena_printf(&folder->arena, "%s/.qmill-XXXXXX", path);
    if (!staging)
        return QM_NOMEM(err);
    folder->staging = mkdtemp(staging);
    return folder->staging ? QM_OK : cannot_write(path, err);
}

qm_status qm_folder_protect(qm_folder *folder, const char *file, qm_error *err)
{
    return QM_PUSH(folder->protected_files, file) ? QM_OK : QM_NOMEM(err);
}

const char *qm_folder_stage(qm_folder *folder, const char *name)
{
    return qm_arena_printf(&folder->arena, "%s/%s", folder->staging, name);
}

static const char *next_file(DIR *listing)
{
    const struct dirent *entry;
    while ((entry = readdir(listing)))
        if (!qm_same(entry->d_name, ".") && !qm_same(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

static qm_status check_replaceable(const qm_folder *folder, const char *path, qm_error *err)
{
    struct stat file, input;
    if (stat(path, &file) != 0)
        return QM_OK;
    if (!S_ISREG(file.st_mode))
        return QM_FAIL(err, QM_ERR_IO, "%s: cannot write: it is not a regular file", path);
    for (size_t i = 0; i < folder->protected_files.count; i++) {
        const char *other = folder->protected_files.items[i];
        if (stat(other, &input) == 0 && input.st_dev == file.st_dev && input.st_ino == file.st_ino)
            return QM_FAIL(err, QM_ERR_IO, "%s: the output would overwrite the input %s", path,
                           other);
    }
    return access(path, W_OK) == 0 ? QM_OK : cannot_write(path, err);
}

static qm_status list_moves(qm_folder *folder, DIR *listing, move_list *moves, qm_error *err)
{
    for (const char *name; (name = next_file(listing));) {
        const move next = {
            qm_folder_stage(folder, name),
            qm_arena_printf(&folder->arena, "%s/%s", folder->path, name),
            .backup = qm_arena_printf(&folder->arena, "%s/.%zu", folder->staging, moves->count)};
        if (!next.from || !next.to || !next.backup || !QM_PUSH(*moves, next))
            return QM_NOMEM(err);
        QM_TRY(check_replaceable(folder, next.to, err));
    }
    return QM_OK;
}

static qm_status move_all(move *moves, size_t count, qm_error *err)
{
    for (size_t i = 0; i < count; i++) {
        moves[i].replaces = rename(moves[i].to, moves[i].backup) == 0;
        if (rename(moves[i].from, moves[i].to) == 0)
            continue;
        const qm_status status = cannot_write(moves[i].to, err);
        for (size_t k = 0; k <= i; k++) {
            if (moves[k].replaces)
                (void)rename(moves[k].backup, moves[k].to);
            else if (k < i)
                unlink(moves[k].to);
        }
        return status;
    }
    return QM_OK;
}

qm_status qm_folder_commit(qm_folder *folder, qm_error *err)
{
    DIR *listing = opendir(folder->staging);
    if (!listing)
        return cannot_write(folder->path, err);
    move_list moves = {0};
    qm_status status = list_moves(folder, listing, &moves, err);
    closedir(listing);
    if (status == QM_OK)
        status = move_all(moves.items, moves.count, err);
    free(moves.items);
    folder->created &= status != QM_OK;
    return status;
}

void qm_folder_close(qm_folder *folder)
{
    DIR *listing = folder->staging ? opendir(folder->staging) : NULL;
    if (listing) {
        for (const char *name; (name = next_file(listing));)
            unlinkat(dirfd(listing), name, 0);
        closedir(listing);
    }
    if (folder->staging)
        rmdir(folder->staging);
    if (folder->created)
        rmdir(folder->path);
    free(folder->protected_files.items);
    qm_arena_free(&folder->arena);
    *folder = (qm_folder){0};
}
