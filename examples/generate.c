/* Continues a text with GPT-2, a token at a time, always taking the likeliest.
 *
 *     generate MODEL.onnx TOKENS.txt "The prompt" COUNT [THREADS]
 *
 * The model takes int64 tokens [1, T] and then its caches, and gives logits [1, T, V] and then the
 * longer caches in the same order. Line n of TOKENS.txt is the bytes of token n, in hexadecimal.
 * `python bench/fetch_models.py gpt2_decoder` makes both files. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <qmill/qmill.h>

enum { MOST_TOKENS = 1 << 16, LONGEST_TOKEN = 128, MOST_INPUTS = 256, LONGEST_PROMPT = 1024 };

typedef struct {
    size_t count;
    struct {
        size_t length;
        char bytes[LONGEST_TOKEN];
    } tokens[MOST_TOKENS];
} vocabulary;

static bool read_vocabulary(const char *path, vocabulary *v)
{
    FILE *file = fopen(path, "r");
    char line[2 * LONGEST_TOKEN + 2];
    for (; file && v->count < MOST_TOKENS && fgets(line, sizeof line, file); v->count++) {
        v->tokens[v->count].length = strcspn(line, "\n") / 2;
        for (size_t i = 0; i < v->tokens[v->count].length; i++)
            v->tokens[v->count].bytes[i] =
                (char)strtol((char[]){line[2 * i], line[2 * i + 1], '\0'}, NULL, 16);
    }
    return file && fclose(file) == 0 && v->count > 0;
}

/* Takes the longest token each time. For ordinary words, that is what GPT-2's merges arrive at. */
static size_t encode(const vocabulary *v, const char *text, int64_t *tokens)
{
    size_t count = 0;
    for (size_t left = strlen(text), longest; left > 0; text += longest, left -= longest) {
        longest = 0;
        for (size_t id = 0; count < LONGEST_PROMPT && id < v->count; id++) {
            const size_t length = v->tokens[id].length;
            if (length > longest && length <= left && !memcmp(text, v->tokens[id].bytes, length)) {
                longest = length;
                tokens[count] = (int64_t)id;
            }
        }
        if (longest == 0)
            return 0;
        count++;
    }
    return count;
}

static int64_t likeliest(const qm_tensor *logits, size_t known)
{
    const int64_t size = logits->shape.dims[2];
    const float *last = (const float *)logits->data + (logits->shape.dims[1] - 1) * size;
    int64_t best = 0;
    float most = last[0];
    for (int64_t id = 1; id < size && id < (int64_t)known; id++)
        if (last[id] > most)
            most = last[best = id];
    return best;
}

/* With a length of 0 on the axis that the model leaves open. */
static qm_tensor empty_cache(const qm_port *port)
{
    static float nothing;
    qm_tensor cache = {port->dtype, port->shape, &nothing};
    for (int axis = 0; axis < cache.shape.rank; axis++)
        if (cache.shape.dims[axis] == QM_UNKNOWN)
            cache.shape.dims[axis] = 0;
    return cache;
}

static double now(void)
{
    struct timespec time;
    (void)timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static qm_status generate(const qm_model *model, qm_session *session, const vocabulary *v,
                          qm_tensor prompt, long count, qm_error *err)
{
    const size_t input_count = qm_model_input_count(model);
    qm_tensor inputs[MOST_INPUTS] = {prompt};
    for (size_t i = 1; i < input_count; i++)
        inputs[i] = empty_cache(qm_model_input(model, i));
    int64_t token;
    double start = 0;
    for (long done = 0; done < count; done++) {
        const qm_tensor *outputs;
        const qm_status status = qm_session_run(session, inputs, input_count, &outputs, err);
        if (status != QM_OK)
            return status;
        token = likeliest(&outputs[0], v->count);
        (void)fwrite(v->tokens[token].bytes, 1, v->tokens[token].length, stdout);
        (void)fflush(stdout);
        inputs[0] = (qm_tensor){QM_INT64, {2, {1, 1}}, &token};
        for (size_t i = 1; i < input_count; i++)
            inputs[i] = outputs[i]; /* the session reads the caches where it wrote them */
        if (done == 0)
            start = now(); /* the first run also packs the weights */
    }
    (void)putchar('\n');
    if (count > 1)
        (void)fprintf(stderr, "%.1f tokens per second\n", (double)(count - 1) / (now() - start));
    return QM_OK;
}

static bool is_decoder(const qm_model *model)
{
    const size_t count = qm_model_input_count(model);
    return count > 0 && count <= MOST_INPUTS && qm_model_output_count(model) == count &&
           qm_model_output(model, 0)->dtype == QM_FLOAT32 &&
           qm_model_output(model, 0)->shape.rank == 3;
}

static int fail(const char *what, const char *why)
{
    (void)fprintf(stderr, "%s: %s\n", what, why);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static vocabulary v;
    static int64_t tokens[LONGEST_PROMPT];
    if (argc != 5 && argc != 6)
        return fail("usage", "generate MODEL.onnx TOKENS.txt PROMPT COUNT [THREADS]");
    if (!read_vocabulary(argv[2], &v))
        return fail(argv[2], "cannot read the tokens");
    const qm_tensor prompt = {QM_INT64, {2, {1, (int64_t)encode(&v, argv[3], tokens)}}, tokens};
    if (prompt.shape.dims[1] == 0)
        return fail("the prompt", "it is empty, too long, or not made of the tokens");

    const qm_session_options options = {.size = sizeof options,
                                        .threads = argc > 5 ? strtoul(argv[5], NULL, 10) : 0};
    qm_error err;
    qm_model *model;
    qm_session *session = NULL;
    if (qm_model_load(argv[1], &model, &err) != QM_OK)
        return fail("generate", err.message);
    int outcome = EXIT_SUCCESS;
    if (!is_decoder(model))
        outcome = fail(argv[1], "it does not take tokens and caches, and give logits and caches");
    else if (qm_session_create(model, &options, &session, &err) != QM_OK ||
             fputs(argv[3], stdout) < 0 ||
             generate(model, session, &v, prompt, strtol(argv[4], NULL, 10), &err) != QM_OK)
        outcome = fail("generate", err.message);
    qm_session_free(session);
    qm_model_free(model);
    return outcome;
}
