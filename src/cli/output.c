#include "cli/output.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static bool bar_is_showing;

static void clear_bar(void)
{
    if (bar_is_showing)
        (void)fputs("\r\033[K", stderr);
    bar_is_showing = false;
}

static void put_plain(const char *text, FILE *stream)
{
    for (; *text; text++)
        (void)fputc((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text, stream);
}

void complain(const char *format, ...)
{
    char line[2 * sizeof(qm_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    clear_bar();
    (void)fputs("qmill: ", stderr);
    put_plain(line, stderr);
    (void)fputc('\n', stderr);
}

exit_code outcome(cli *c, qm_status status)
{
    clear_bar();
    if (status == QM_OK)
        return EXIT_DONE;
    complain("%s", c->err.message);
    return EXIT_FAILED;
}

void print_text(const char *text, int width)
{
    put_plain(text, stdout);
    for (int column = (int)strlen(text); column < width; column++)
        putchar(' ');
}

int widen_column(int width, const char *text)
{
    enum { WIDEST = 48 };
    const int length = (int)strnlen(text, WIDEST);
    return length > width ? length : width;
}

void print_bytes(size_t bytes)
{
    if (bytes >= 1000000)
        printf("%.1f MB", (double)bytes / 1e6);
    else
        printf("%.1f kB", (double)bytes / 1e3);
}

void print_outputs_sqnr(const qm_comparison *comparison)
{
    for (size_t i = 0; i < comparison->output_count; i++) {
        const qm_tensor_report *output = comparison->outputs[i];
        print_text(i ? "" : "output SQNR", 13);
        if (output->sqnr_db == INFINITY)
            printf("exact  ");
        else
            printf("%.1f dB  ", output->sqnr_db);
        print_text(output->name, 0);
        putchar('\n');
    }
}

void warn_of_shape_mismatches(const qm_comparison *comparison)
{
    for (size_t i = 0; i < comparison->output_count; i++) {
        const qm_tensor_report *output = comparison->outputs[i];
        if (output->shape_mismatches > 0)
            complain("warning: output '%s' differs in shape from the float model's on %zu of %zu "
                     "samples, where all of it counts as error; judge it by a metric of your own",
                     output->name, output->shape_mismatches, comparison->samples);
    }
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii)
        return string;
    for (char *at = ascii; *at; at++) /* it is not UTF-8 */
        if ((unsigned char)*at > 0x7f)
            *at = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

json_t *json_figure(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_extend(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_tensors(const qm_tensor_report *const *tensors, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_extend(list, json_pack("{so so}", "name", json_text(tensors[i]->name),
                                           "sqnr_db", json_figure(tensors[i]->sqnr_db)));
    return list;
}

exit_code print_json(json_t *value)
{
    const bool dumped =
        value &&
        json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(FLT_DECIMAL_DIG)) == 0;
    json_decref(value);
    if (!dumped && !ferror(stdout)) { /* which main() reports */
        complain("out of memory");
        return EXIT_FAILED;
    }
    putchar('\n');
    return EXIT_DONE;
}

size_t find_worst_layers(const qm_comparison *comparison, const qm_layer_report **worst,
                         size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->layer_count; i++) {
        const qm_layer_report *layer = comparison->layers[i];
        size_t at = count;
        for (; at > 0 && worst[at - 1]->own_sqnr_db > layer->own_sqnr_db; at--)
            if (at < most)
                worst[at] = worst[at - 1];
        if (at < most)
            worst[at] = layer;
        count += count < most;
    }
    return count;
}

const char *layer_title(const qm_layer_report *layer)
{
    return layer->node[0] ? layer->node : layer->name;
}

static bool draw_bar(void *user, const char *stage, size_t done, size_t total)
{
    static const char bar[] = "##############################";
    const cli *c = user;
    if (!c->values[FLAG_QUIET] && total > 0 && isatty(STDERR_FILENO)) {
        const int width = sizeof bar - 1;
        (void)fprintf(stderr, "\r%-11s [%-*.*s] %zu/%zu\033[K", stage, width,
                      (int)((size_t)width * done / total), bar, done, total);
        bar_is_showing = true;
    }
    return true;
}

qm_progress show_progress(cli *c)
{
    return (qm_progress){draw_bar, c};
}

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
