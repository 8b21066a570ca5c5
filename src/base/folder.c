/* Only one name can be replaced in one step. So that a kill never leaves some files old and others
 * new, each first becomes a link that leads through `shown` to what it was. One rename turns
 * `shown` to the new files, and these then take the places of their links:
 *
 *     PATH/a -> .qmill-XXXXXX/shown/a        PATH/.qmill-XXXXXX/shown -> old, and then -> new */
#include "base/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

typedef struct {
    const char *place;      /* in the user's folder */
    const char *old, *new;  /* in the hidden one */
    const char *link, *way; /* a link that is made there, and where it leads from `place` */
    bool replaces;
} move;

typedef struct {
    QM_VEC(move) moves;
    const char *old, *shown, *next; /* `next` is what `shown` becomes */
} change;

static qm_status cannot_write(const char *path, qm_error *err)
{
    return qm_file_failure(path, "write", err);
}

static const char *hidden(qm_folder *folder, const char *prefix, const char *name)
{
    return qm_arena_printf(&folder->arena, "%s/%s%s", folder->staging, prefix, name);
}

qm_status qm_folder_open(qm_folder *folder, const char *path, qm_error *err)
{
    *folder = (qm_folder){.path = path, .held = qm_os_hold_signals()};
    folder->created = mkdir(path, 0777) == 0;
    if (!folder->created && errno != EEXIST)
        return cannot_write(path, err);
    char *staging = qm_arena_printf(&folder->arena, "%s/.qmill-XXXXXX", path);
    if (!staging)
        return QM_NOMEM(err);
    if (!(folder->staging = mkdtemp(staging)))
        return cannot_write(path, err);
    if (!(folder->new = hidden(folder, "new", "")))
        return QM_NOMEM(err);
    if (mkdir(folder->new, 0777) != 0 || !(folder->staged = opendir(folder->new)))
        return cannot_write(path, err);
    return QM_OK;
}

qm_status qm_folder_protect(qm_folder *folder, const char *file, qm_error *err)
{
    return QM_PUSH(folder->protected_files, file) ? QM_OK : QM_NOMEM(err);
}

const char *qm_folder_stage(qm_folder *folder, const char *name)
{
    return hidden(folder, "new/", name);
}

static const char *next_staged(const qm_folder *folder)
{
    const struct dirent *entry;
    while ((entry = readdir(folder->staged)))
        if (!qm_same(entry->d_name, ".") && !qm_same(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

/* ---- Planning ---- */

static qm_status check_replaceable(const qm_folder *folder, move *m, qm_error *err)
{
    struct stat file, input;
    if (!(m->replaces = stat(m->place, &file) == 0))
        return QM_OK;
    if (!S_ISREG(file.st_mode))
        return QM_FAIL(err, QM_ERR_IO, "%s: cannot write: it is not a regular file", m->place);
    for (size_t i = 0; i < folder->protected_files.count; i++) {
        const char *other = folder->protected_files.items[i];
        if (stat(other, &input) == 0 && input.st_dev == file.st_dev && input.st_ino == file.st_ino)
            return QM_FAIL(err, QM_ERR_IO, "%s: the output would overwrite the input %s", m->place,
                           other);
    }
    return access(m->place, W_OK) == 0 ? QM_OK : cannot_write(m->place, err);
}

static qm_status add_move(qm_folder *folder, const char *name, change *c, qm_error *err)
{
    move m = {
        qm_arena_printf(&folder->arena, "%s/%s", folder->path, name), hidden(folder, "old/", name),
        hidden(folder, "new/", name), hidden(folder, "link-", name),
        .way = qm_arena_printf(&folder->arena, "%s/shown/%s", qm_path_name(folder->staging), name)};
    if (!m.place || !m.old || !m.new || !m.link || !m.way)
        return QM_NOMEM(err);
    QM_TRY(check_replaceable(folder, &m, err));
    return QM_PUSH(c->moves, m) ? QM_OK : QM_NOMEM(err);
}

static qm_status plan(qm_folder *folder, change *c, qm_error *err)
{
    *c = (change){.old = hidden(folder, "old", ""),
                  .shown = hidden(folder, "shown", ""),
                  .next = hidden(folder, "next", "")};
    if (!c->old || !c->shown || !c->next)
        return QM_NOMEM(err);
    rewinddir(folder->staged);
    for (const char *name; (name = next_staged(folder));)
        QM_TRY(add_move(folder, name, c, err));
    return QM_OK;
}

/* ---- Moving ---- */

static bool make_links(const change *c)
{
    if (mkdir(c->old, 0777) != 0 || symlink("old", c->shown) != 0 || symlink("new", c->next) != 0)
        return false;
    for (size_t i = 0; i < c->moves.count; i++) {
        const move *m = &c->moves.items[i];
        if ((m->replaces && !qm_os_link(m->place, m->old)) || symlink(m->way, m->link) != 0)
            return false;
    }
    return true;
}

static void remove_links(const change *c)
{
    for (size_t i = 0; i < c->moves.count; i++) {
        unlink(c->moves.items[i].old);
        unlink(c->moves.items[i].link);
    }
    unlink(c->shown);
    unlink(c->next);
    rmdir(c->old);
}

/* After a failure, the folder is as it was. */
static qm_status show_new(const qm_folder *folder, const change *c, qm_error *err)
{
    const move *moves = c->moves.items;
    size_t linked = 0;
    while (linked < c->moves.count && rename(moves[linked].link, moves[linked].place) == 0)
        linked++;
    if (linked == c->moves.count && rename(c->next, c->shown) == 0)
        return QM_OK;
    const qm_status status =
        cannot_write(linked < c->moves.count ? moves[linked].place : folder->path, err);
    for (size_t i = 0; i < linked; i++)
        (void)(moves[i].replaces ? rename(moves[i].old, moves[i].place) : unlink(moves[i].place));
    return status;
}

static qm_status carry_out(qm_folder *folder, const change *c, qm_error *err)
{
    /* On a file system without links, such as FAT, the files are replaced one by one. */
    const bool has_links = make_links(c);
    if (!has_links && (errno == ENOSPC || errno == EDQUOT))
        return cannot_write(folder->path, err);
    if (qm_os_is_ending(folder->held))
        return QM_FAIL(err, QM_ERR_CANCELLED, "cancelled");
    if (has_links)
        QM_TRY(show_new(folder, c, err));
    folder->created = false;
    for (size_t i = 0; i < c->moves.count; i++) {
        const move *m = &c->moves.items[i];
        if (rename(m->new, m->place) != 0) {
            folder->staging = NULL; /* it stays, with the rest of the files */
            return cannot_write(m->place, err);
        }
    }
    return QM_OK;
}

qm_status qm_folder_commit(qm_folder *folder, qm_error *err)
{
    change c;
    qm_status status = plan(folder, &c, err);
    if (status == QM_OK) {
        status = carry_out(folder, &c, err);
        if (folder->staging)
            remove_links(&c);
    }
    free(c.moves.items);
    return status;
}

static void remove_staging(const qm_folder *folder)
{
    if (folder->staged) {
        rewinddir(folder->staged);
        for (const char *name; (name = next_staged(folder));)
            unlinkat(dirfd(folder->staged), name, 0);
    }
    if (folder->new)
        rmdir(folder->new);
    rmdir(folder->staging);
}

void qm_folder_close(qm_folder *folder)
{
    if (folder->staging)
        remove_staging(folder);
    if (folder->staged)
        closedir(folder->staged);
    if (folder->created)
        rmdir(folder->path);
    free(folder->protected_files.items);
    qm_arena_free(&folder->arena);
    qm_os_let_through(folder->held);
    *folder = (qm_folder){0};
}
