#include "data/labels.h"

#include <math.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "data/source.h"
#include "data/text_file.h"

enum { MOST_LINES = 10000000, MOST_MEBIBYTES = 128 };

static const char separators[] = " \t,;";
static const char line_rule[] = "each line must end in a whole number from 0";

typedef struct {
    const char *name; /* "" if the line has only a class */
    int64_t number;
    size_t line;
    const char *image; /* the one that took this label */
} label;

typedef struct {
    const char *path;
    qm_arena arena;
    QM_VEC(label) labels;
    qm_map by_name;
} label_file;

/* ---- From text to labels ---- */

/* Spreadsheets put fields in quotes and leave separators after the last. */
static char *trim(char *text)
{
    static const char edges[] = " \t,;\"";
    text += strspn(text, edges);
    size_t length = strlen(text);
    while (length > 0 && strchr(edges, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

/* As the listing of a folder spells it, also if it was written on Windows. */
static const char *plain_name(char *name)
{
    for (char *slash = name; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return strncmp(name, "./", 2) == 0 ? name + 2 : name;
}

/* Cuts off the last field and returns it. A name may hold separators, but a class cannot. */
static const char *split_line(char *line, const char **name)
{
    char *field = line + strlen(line);
    while (field > line && !strchr(separators, field[-1]))
        field--;
    *name = "";
    if (field > line) {
        field[-1] = '\0';
        *name = plain_name(trim(line));
    }
    return trim(field);
}

/* numpy.savetxt() writes 7 as 7.000000000000000000e+00, and pandas may write 7.0. */
static qm_status parse_class(const char *field, int64_t *out, qm_error *err)
{
    const double number = qm_parse_decimal(field);
    if (!(number <= INT32_MAX) || number != floor(number))
        return QM_FAIL(err, QM_ERR_FORMAT, "'%s' is not a class; %s", field, line_rule);
    const char *point = strchr(field, '.');
    if (number > 0 && point && qm_same(point, ".000"))
        return QM_FAIL(err, QM_ERR_FORMAT, "'%s' could be %.0f or %.0f000; leave out the point",
                       field, number, number);
    *out = (int64_t)number;
    return QM_OK;
}

static qm_status parse_line(label_file *file, char *text, size_t line, qm_error *err)
{
    label entry = {.line = line};
    const char *field = split_line(text, &entry.name);
    if (file->labels.count == 0 && strspn(field, "+-.0123456789") == 0)
        return QM_OK; /* a title or a header */
    QM_TRY(parse_class(field, &entry.number, err));
    const label *first = file->labels.items;
    if (file->labels.count > 0 && !*first->name != !*entry.name)
        return QM_FAIL(err, QM_ERR_FORMAT, "has %s before its class, unlike line %zu",
                       *entry.name ? "a name" : "no name", first->line);
    return QM_PUSH(file->labels, entry) ? QM_OK : QM_NOMEM(err);
}

/* LF, CRLF or CR may close a line. */
static char *next_line(char *line)
{
    char *end = line + strcspn(line, "\r\n");
    return end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
}

static char *take_line(char **rest)
{
    char *line = *rest;
    *rest = next_line(line);
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

static qm_status parse_text(label_file *file, char *rest, qm_error *err)
{
    for (size_t line = 1; *rest; line++) {
        char *text = trim(take_line(&rest));
        if (*text)
            QM_TRY_AT(parse_line(file, text, line, err), err, "%s:%zu", file->path, line);
    }
    if (file->labels.count == 0)
        return QM_FAIL(err, QM_ERR_DATA, "%s: has no labels; %s", file->path, line_rule);
    return QM_OK;
}

static qm_status read_file(label_file *file, qm_error *err)
{
    const qm_text_kind kind = {"a labels file", MOST_MEBIBYTES};
    char *text;
    QM_TRY(qm_text_file_read(file->path, kind, &file->arena, &text, err));
    size_t lines = 0;
    for (char *line = text; *line; line = next_line(line))
        if (++lines > MOST_LINES)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "%s: has more lines than the limit of %d",
                           file->path, MOST_LINES);
    return parse_text(file, text, err);
}

/* ---- From labels to items ---- */

static qm_status index_names(label_file *file, qm_error *err)
{
    for (size_t i = 0; i < file->labels.count; i++) {
        label *entry = &file->labels.items[i];
        const label *earlier = qm_map_get(&file->by_name, entry->name);
        if (earlier && earlier->number != entry->number)
            return QM_FAIL(err, QM_ERR_FORMAT, "%s:%zu: '%s' has another class on line %zu",
                           file->path, entry->line, entry->name, earlier->line);
        if (!qm_map_put(&file->by_name, entry->name, entry))
            return QM_NOMEM(err);
    }
    return QM_OK;
}

/* A name of the file's own shows if it has other folders or no extensions. */
static qm_status no_label(const label_file *file, const char *image, qm_error *err)
{
    qm_error_set(err, "%s: has no label for '%s'; its first name is '%s'", file->path, image,
                 file->labels.items[0].name);
    while (*image && (unsigned char)*image <= INT8_MAX)
        image++;
    if (*image)
        qm_error_append(err, ", and accents must be encoded as they are on the disk");
    return QM_ERR_DATA;
}

static qm_status class_of_image(label_file *file, const char *image, int64_t *out, qm_error *err)
{
    label *entry = qm_map_get(&file->by_name, image);
    if (!entry)
        entry = qm_map_get(&file->by_name, qm_path_name(image));
    if (!entry)
        return no_label(file, image, err);
    if (entry->image)
        return QM_FAIL(err, QM_ERR_DATA, "%s:%zu: '%s' could be '%s' or '%s'; give its folder too",
                       file->path, entry->line, entry->name, entry->image, image);
    entry->image = image;
    *out = entry->number;
    return QM_OK;
}

static qm_status match_by_name(label_file *file, const qm_listing *images, int64_t *classes,
                               qm_error *err)
{
    if (!images)
        return QM_FAIL(err, QM_ERR_DATA,
                       "%s:%zu: has a name, but the data is not images; give one class a line",
                       file->path, file->labels.items[0].line);
    QM_TRY(index_names(file, err));
    for (size_t i = 0; i < images->count; i++)
        QM_TRY(class_of_image(file, images->items[i].name, &classes[i], err));
    return QM_OK;
}

static qm_status match_in_order(const label_file *file, size_t count, int64_t *classes,
                                qm_error *err)
{
    if (file->labels.count != count)
        return QM_FAIL(err, QM_ERR_DATA, "%s: has %zu labels, but the data has %zu items",
                       file->path, file->labels.count, count);
    for (size_t i = 0; i < count; i++)
        classes[i] = file->labels.items[i].number;
    return QM_OK;
}

static qm_status read_classes(label_file *file, const qm_data *data, int64_t *classes,
                              qm_error *err)
{
    QM_TRY(read_file(file, err));
    if (*file->labels.items[0].name)
        return match_by_name(file, qm_data_images(data), classes, err);
    return match_in_order(file, qm_data_row_count(data), classes, err);
}

qm_status qm_labels_read(const char *path, const qm_data *data, int64_t **classes, qm_error *err)
{
    *classes = calloc(QM_MAX(qm_data_row_count(data), 1), sizeof **classes);
    if (!*classes)
        return QM_NOMEM(err);
    label_file file = {.path = path};
    const qm_status status = read_classes(&file, data, *classes, err);
    qm_map_free(&file.by_name);
    free(file.labels.items);
    qm_arena_free(&file.arena);
    if (status != QM_OK) {
        free(*classes);
        *classes = NULL;
    }
    return status;
}
