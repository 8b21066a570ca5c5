/* A source is read as paragraphs, which blank lines outside braces divide. C declares before it
 * uses, so the first paragraph to mention a name that starts with qm_ or QM_ defines it, and one
 * walk from the last paragraph to the first finds all that are needed. */
#include "export/codegen/excerpt.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

typedef struct {
    const char *text;
    bool for_arm, needed;
} paragraph;

typedef struct {
    QM_VEC(paragraph *) paragraphs;
    qm_map definers; /* by name */
    qm_arena arena;
} library;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Of a word, a comment, a string or else one character. */
static size_t token_length(const char *at)
{
    static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const char *end = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
    if (end)
        return (size_t)(end - at) + 2;
    end = *at == '"' ? strchr(at + 1, '"') : NULL;
    return end ? (size_t)(end - at) + 1 : QM_MAX(strspn(at, word), 1);
}

/* The next name in the text, or NULL. It moves *at past that. */
static const char *next_name(library *lib, const char **at, bool *failed)
{
    while (**at) {
        const char *token = *at;
        *at += token_length(token);
        if (starts_with(token, "qm_") || starts_with(token, "QM_")) {
            const char *name = qm_arena_printf(&lib->arena, "%.*s", (int)(*at - token), token);
            *failed |= !name;
            return name;
        }
    }
    return NULL;
}

/* A copy without the blocks under `#ifndef QM_GENERATED`, and with or without those under
 * `#ifndef QM_INTEGER_ONLY`. They have no #else. It also loses the lines for the formatter. */
static char *settle_blocks(qm_arena *arena, const char *text, bool integer_only)
{
    char *copy = QM_NEW(arena, char, strlen(text) + 1), *end = copy;
    int depth = 0; /* of conditions, within such a block */
    bool hidden = false;
    for (size_t length; copy && *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        const bool for_floats = starts_with(text, "#ifndef QM_INTEGER_ONLY");
        if (depth == 0 && (for_floats || starts_with(text, "#ifndef QM_GENERATED"))) {
            depth = 1;
            hidden = integer_only || !for_floats;
        } else if (depth == 1 && starts_with(text, "#endif")) {
            depth = 0;
            hidden = false;
        } else {
            depth += depth > 0 ? starts_with(text, "#if") - starts_with(text, "#endif") : 0;
            if (!hidden && !starts_with(text + strspn(text, " "), "/* clang-format"))
                end = mempcpy(end, text, length);
        }
    }
    return copy;
}

static char *paragraph_end(char *at)
{
    for (int braces = 0; *at && (braces > 0 || !starts_with(at, "\n\n")); at += token_length(at))
        braces += (*at == '{') - (*at == '}');
    return at;
}

static bool add_paragraph(library *lib, const char *text, bool for_arm)
{
    paragraph *added = QM_NEW(&lib->arena, paragraph, 1);
    bool failed = !added || !QM_PUSH(lib->paragraphs, added);
    if (failed)
        return false;
    *added = (paragraph){text, for_arm, false};
    for (const char *name; (name = next_name(lib, &text, &failed));)
        failed |= !qm_map_get(&lib->definers, name) && !qm_map_put(&lib->definers, name, added);
    return !failed;
}

static bool read_source(library *lib, const qm_kernel_source *source, bool integer_only)
{
    const bool for_arm = strstr(source->name, "_dsp") != NULL;
    char *text = settle_blocks(&lib->arena, (const char *)source->text, integer_only);
    if (!text)
        return false;
    for (char *end; *(text += strspn(text, "\n")); text = end) {
        end = paragraph_end(text);
        if (*end)
            *end++ = '\0';
        if (!strstr(text, "#include") && !add_paragraph(lib, text, for_arm))
            return false;
    }
    return true;
}

static bool require_names(library *lib, const char *text)
{
    bool failed = false;
    for (const char *name; (name = next_name(lib, &text, &failed));) {
        paragraph *definer = qm_map_get(&lib->definers, name);
        if (definer)
            definer->needed = true;
    }
    return !failed;
}

static void print_needed(FILE *out, const library *lib)
{
    bool in_arm = false;
    for (size_t i = 0; i < lib->paragraphs.count; i++) {
        const paragraph *part = lib->paragraphs.items[i];
        if (!part->needed)
            continue;
        if (part->for_arm != in_arm)
            (void)fputs(part->for_arm ? "\n#if QM_ARM_DSP\n" : "\n#endif /* QM_ARM_DSP */\n", out);
        in_arm = part->for_arm;
        (void)fprintf(out, "\n%s\n", part->text);
    }
}

qm_status qm_print_excerpt(FILE *out, const char *caller, bool integer_only, qm_error *err)
{
    library lib = {0};
    bool done = true;
    for (const qm_kernel_source *source = qm_kernel_sources; done && source->name; source++)
        done = read_source(&lib, source, integer_only);
    done = done && require_names(&lib, caller);
    for (size_t i = lib.paragraphs.count; done && i-- > 0;)
        if (lib.paragraphs.items[i]->needed)
            done = require_names(&lib, lib.paragraphs.items[i]->text);
    if (done)
        print_needed(out, &lib);
    free(lib.paragraphs.items);
    qm_map_free(&lib.definers);
    qm_arena_free(&lib.arena);
    return done ? QM_OK : QM_NOMEM(err);
}
