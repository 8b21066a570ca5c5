/* qmill: post-training quantization and an integer runtime for ONNX models.
 *
 * Conventions
 *   Errors    A function that can fail returns a qm_status. Its last argument, which may be NULL,
 *             receives a message that names the file, the place and the cause. On failure, handles
 *             that the call would have made are set to NULL.
 *   Options   An options struct starts with its own size, and zero means the default for every
 *             other field, so it can grow without breaking callers. NULL stands for all defaults:
 *                 qm_session_options options = {.size = sizeof options, .threads = 1};
 *   Reports   The library allocates them and may add fields at their ends. That is why their lists
 *             hold pointers. Release one with qm_report_free().
 *   Structs   So may any other struct grow that the library only hands out by pointer, such as a
 *             qm_port. Those that callers fill in without a `size`, such as a qm_tensor, never do.
 *   Words     Messages, reasons, and the names of kernels and stages are for people to read, and
 *             may change in any release.
 *   Files     An output is written whole or not at all. Meanwhile the calling thread holds back the
 *             signals that would end the process, such as Ctrl-C's, so that no draft is left.
 *   Threads   The library has no global state. Several threads may read one model or target at
 *             once. A session or a data source serves one thread at a time.
 *   Freeing   Every *_free function accepts NULL, and handles may be freed in any order. */
#ifndef QMILL_QMILL_H
#define QMILL_QMILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <qmill/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QM_VERSION "0.1.0"

/* The version of the library that is running, which may be newer than QM_VERSION. */
QM_API const char *qm_version(void);

/* ---- Progress ---- */

/* `report` is called between samples; `total` is 0 when unknown. It returns false to cancel. */
typedef struct {
    bool (*report)(void *user, const char *stage, size_t done, size_t total);
    void *user;
} qm_progress;

/* ---- Tensors ---- */

/* An input or output of a model. */
typedef struct {
    const char *name;
    qm_dtype dtype;
    qm_shape shape;
    /* If it holds 8-bit codes, each stands for scale * (code - zero_point). Else both are 0. */
    float scale;
    int32_t zero_point;
} qm_port;

/* NumPy's name for the type, such as "float32". */
QM_API const char *qm_dtype_name(qm_dtype dtype);

/* ---- Models ---- */

typedef struct qm_model qm_model;

/* Reads an ONNX file, and its external data from the same folder. The files are mapped, so they
 * must not be changed in place while the model, or anything made from it, is alive. */
QM_API qm_status qm_model_load(const char *path, qm_model **out, qm_error *err);
/* Reads a model that has no external data from memory. The bytes stay the caller's, and must not
 * change while the model, or anything made from it, is alive. `name` stands in messages. */
QM_API qm_status qm_model_from_bytes(const void *bytes, size_t size, const char *name,
                                     qm_model **out, qm_error *err);
QM_API void qm_model_free(qm_model *model);

typedef struct {
    size_t size;
    bool external_data; /* weights go to PATH.data; they always do past protobuf's 2 GB limit */
} qm_save_options;

/* Writes the model whole, or leaves what was at `path` untouched. */
QM_API qm_status qm_model_save(const qm_model *model, const char *path,
                               const qm_save_options *options, qm_error *err);
/* Sets *size to that of the model as one file, and writes it to `buffer`, unless that is NULL. */
QM_API qm_status qm_model_to_bytes(const qm_model *model, void *buffer, size_t capacity,
                                   size_t *size, qm_error *err);

/* The files that it was read from: the ONNX file, then its external data. NULL past the last. */
QM_API const char *qm_model_file(const qm_model *model, size_t index);

/* Ports live as long as the model. An index past the end gives NULL. */
QM_API size_t qm_model_input_count(const qm_model *model);
QM_API size_t qm_model_output_count(const qm_model *model);
QM_API const qm_port *qm_model_input(const qm_model *model, size_t index);
QM_API const qm_port *qm_model_output(const qm_model *model, size_t index);

/* Fixes the symbolic dimensions of an input. Dimensions that are fixed already must agree. */
QM_API qm_status qm_model_set_shape(qm_model *model, const char *input, const qm_shape *shape,
                                    qm_error *err);

/* For a streaming model. Data that is opened for it afterwards holds nothing for `input`. Whatever
 * goes through that data feeds the input zeros at first, and then `output` of the sample before. */
QM_API qm_status qm_model_add_state(qm_model *model, const char *output, const char *input,
                                    qm_error *err);

/* ---- Sample data ---- */

typedef struct qm_data qm_data;

typedef enum {
    QM_PREPROCESS_NONE = 0,     /* images then need at least one of the other settings */
    QM_PREPROCESS_IMAGENET = 1, /* torchvision's: resize, centre crop, ImageNet mean and std */
    QM_PREPROCESS_UNIT = 2,     /* stretch to the model's size; pixels from 0 to 1 */
    QM_PREPROCESS_RAW = 3       /* stretch to the model's size; pixels from 0 to 255 */
} qm_preprocess;

/* How images become tensors. A setting overrides that part of `preprocess`; see docs/data.md. */
typedef struct {
    size_t size;
    qm_preprocess preprocess;
    int resize[2];     /* {shorter side, 0} or {height, width} */
    int crop[2];       /* {height, width} of the centre crop */
    bool letterbox;    /* keep the aspect ratio and pad */
    bool bgr;          /* blue first */
    const float *mean; /* three values, in the model's channel order */
    const float *std;
} qm_data_options;

/* Opens a .npy or .npz file, or a folder of those, of TensorProto files or of images, as samples
 * for `model`. Samples are read one at a time, whenever they are needed. Floats and images are
 * encoded for an input that holds codes. */
QM_API qm_status qm_data_open(const char *path, const qm_model *model,
                              const qm_data_options *options, qm_data **out, qm_error *err);

/* Serves batches in memory as qm_data_open() serves as many .npz files. Each is one tensor of
 * `arrays` per model input that is not a state. Their elements must last as long as the data. */
QM_API qm_status qm_data_from_arrays(const qm_tensor *arrays, size_t batch_count,
                                     const qm_model *model, qm_data **out, qm_error *err);

/* Fills `inputs`, one tensor per model input that is not a state, with sample `index`. The memory
 * stays the caller's, and must last until the next call. */
typedef qm_status qm_sample_fn(void *user, size_t index, qm_tensor *inputs, qm_error *err);

/* Serves `count` samples from the caller's own code. A sample may be asked for more than once. */
QM_API qm_status qm_data_from_callback(qm_sample_fn *read, void *user, size_t count,
                                       const qm_model *model, qm_data **out, qm_error *err);
/* The files that the samples are read from; NULL past the last. */
QM_API const char *qm_data_file(const qm_data *data, size_t index);
QM_API void qm_data_free(qm_data *data);

/* What one run of the model takes. It lasts for one call of a qm_visit_fn. */
typedef struct {
    size_t index, count;     /* among the samples */
    const qm_tensor *inputs; /* one per model input, with zeros for a state */
    size_t rows;             /* how many items it holds, such as images */
    size_t padding;          /* how many of those, at the end, only fill up a fixed batch size */
    const int64_t *classes;  /* of the others; NULL without labels */
} qm_sample_info;

typedef qm_status qm_visit_fn(void *user, const qm_sample_info *sample, qm_error *err);

/* Shows every sample in order, until `visit` fails. `labels` is a labels file's path, or NULL. */
QM_API qm_status qm_data_visit(qm_data *data, const char *labels, qm_visit_fn *visit, void *user,
                               qm_error *err);

/* ---- Running ---- */

typedef struct qm_session qm_session;

typedef enum {
    QM_ENGINE_FAST = 0,
    QM_ENGINE_REFERENCE = 1 /* plain and slow; it defines the results of integer steps */
} qm_engine_kind;

typedef struct {
    size_t size;
    qm_engine_kind engine;
    size_t threads;  /* by default, one per processor */
    const char *isa; /* "scalar", "avx2", "avx512vnni" or "neon"; by default, the best here */
    bool profile;    /* time every step, for qm_session_profile() */
} qm_session_options;

/* Fails, naming them all, if the model has operators that qmill does not know. */
QM_API qm_status qm_session_create(const qm_model *model, const qm_session_options *options,
                                   qm_session **out, qm_error *err);
QM_API void qm_session_free(qm_session *session);
QM_API const char *qm_session_isa(const qm_session *session);
QM_API size_t qm_session_threads(const qm_session *session);

/* Takes one tensor per model input, and points *outputs at one per model output. They belong to the
 * session and last until its next run, or, where an output is a mere reshape of an input, as long
 * as that input. The first run packs the weights, and a run with new shapes plans again.
 * Outputs may be the next run's inputs, as a key-value cache is; they are not copied. */
QM_API qm_status qm_session_run(qm_session *session, const qm_tensor *inputs, size_t input_count,
                                const qm_tensor **outputs, qm_error *err);

/* Runs every sample and writes the outputs, whole or not at all, to a .npz file. `data` may be NULL
 * for a model without inputs. */
QM_API qm_status qm_session_run_data(qm_session *session, qm_data *data, const char *npz_path,
                                     const qm_progress *progress, qm_error *err);

typedef struct {
    const char *node; /* empty for a change of layout */
    const char *kernel;
    double ms;      /* the fastest of its runs */
    uint64_t macs;  /* multiply-accumulates */
    uint64_t bytes; /* read and written */
} qm_step_report;

typedef struct {
    const qm_step_report *const *steps;
    size_t step_count;
} qm_profile;

/* The fast engine's steps for the shapes of the last run. */
QM_API qm_status qm_session_profile(const qm_session *session, const qm_profile **out,
                                    qm_error *err);

/* ---- Targets ---- */

typedef struct qm_target qm_target;

typedef struct {
    const char *name, *description;
    int id;           /* PPQ's number for the platform, or 0 */
    const char *yaml; /* the whole file */
    /* "runtime": exports were run in the vendor's. "tool": the vendor's read them. "documentation":
     * neither. Empty if the file does not say. */
    const char *checked;
    bool own_definition; /* no vendor publishes these rules */
} qm_target_info;

/* The names of the built-in targets; NULL past the last. */
QM_API const char *qm_target_builtin(size_t index);
/* A built-in target by name or number, or else the YAML file at that path. */
QM_API qm_status qm_target_load(const char *name, qm_target **out, qm_error *err);
QM_API const qm_target_info *qm_target_describe(const qm_target *target);
/* The files that it was read from, with those that it extends; NULL past the last. */
QM_API const char *qm_target_file(const qm_target *target, size_t index);
QM_API void qm_target_free(qm_target *target);

/* ---- Recipes and custom patterns ---- */

typedef struct qm_recipe qm_recipe;
typedef struct qm_pattern_scope qm_pattern_scope; /* see patterns.h */

/* Reads a YAML file, and the targets that it names. Its node names are checked when it is used. */
QM_API qm_status qm_recipe_load(const char *path, qm_recipe **out, qm_error *err);
/* Its own file, and then those of its targets; NULL past the last. */
QM_API const char *qm_recipe_file(const qm_recipe *recipe, size_t index);
QM_API void qm_recipe_free(qm_recipe *recipe);

/* ---- Comparing ---- */

typedef struct {
    const char *name;
    double sqnr_db;          /* infinite if the two agree exactly */
    size_t shape_mismatches; /* samples where the shapes differ, and all of it counts as error */
} qm_tensor_report;

/* A quantized tensor, beside the float model's. */
typedef struct {
    const char *name;
    double sqnr_db;        /* with all the error up to here */
    const char *node, *op; /* that computes it; empty for an input */
    double own_sqnr_db;    /* when the quantized tensors before it hold the float model's values */
    double clipped;        /* the percentage of its values that lie beyond the codes */
    double min, max;       /* of its values, in the units of the quantized model */
    double low, high;      /* what the first and the last code stand for */
} qm_layer_report;

typedef struct {
    size_t samples; /* items, such as images */
    const qm_tensor_report *const *outputs;
    size_t output_count;
    /* Each quantized tensor that the float model has too, in running order. */
    const qm_layer_report *const *layers;
    size_t layer_count;
    /* In percent, from the largest element of the first output. NaN if that is not a vector of
     * scores for each item; the last two also without labels. */
    double agreement, top1_float, top1_quant;
    const char *html; /* a whole page that needs no other file; empty unless it was asked for */
} qm_comparison;

typedef struct {
    size_t size;
    size_t threads;
    qm_engine_kind engine;
    const char *labels; /* the path of a labels file */
    qm_progress progress;
    bool html;
} qm_compare_options;

/* `data` was opened for `original`. The models have the same inputs and outputs, but where those
 * hold codes, the numbers that they stand for are fed and compared. */
QM_API qm_status qm_compare(const qm_model *original, const qm_model *quantized, qm_data *data,
                            const qm_compare_options *options, const qm_comparison **out,
                            qm_error *err);

/* ---- Quantizing ---- */

typedef enum {
    QM_EFFORT_DEFAULT = 0,
    QM_EFFORT_FAST = 1, /* one pass for the extremes, and nothing more */
    QM_EFFORT_BEST = 2  /* every refinement, however long it takes */
} qm_effort;

/* Which operators are quantized beside convolutions and matrix products, of those that the target
 * has. Shapes and indices never are. */
typedef enum {
    QM_POLICY_DEFAULT = 0,      /* the recipe's, the target's, or else conservative */
    QM_POLICY_CONSERVATIVE = 1, /* those between quantized operators */
    QM_POLICY_AGGRESSIVE = 2,   /* all after the first convolution or matrix product */
    QM_POLICY_ALL_IN = 3,       /* all */
    QM_POLICY_CONNECTED = 4     /* those that others of them join to a layer, before it or after */
} qm_policy;

/* docs/modes.md describes the last two, which need no data. */
typedef enum {
    QM_MODE_STATIC = 0,     /* weights and activations, with calibrated scales */
    QM_MODE_DYNAMIC = 1,    /* int8 weights; each run finds the scales of activations */
    QM_MODE_WEIGHT_ONLY = 2 /* narrow weights between float activations */
} qm_mode;

typedef enum { QM_WEIGHTS_INT8 = 0, QM_WEIGHTS_INT4 = 1, QM_WEIGHTS_FP16 = 2 } qm_weight_type;

/* The user's own measure of a model, where higher is better: mAP, or a negated perplexity. It is
 * called for the float model and for each candidate. `model` lasts for the call only. Any
 * status but QM_OK ends the quantization. */
typedef struct {
    qm_status (*measure)(void *user, const qm_model *model, double *score, qm_error *err);
    void *user;
} qm_metric;

typedef struct {
    size_t size;
    const qm_target *target; /* by default, host_int8 */
    qm_effort effort;
    qm_policy policy;
    size_t threads;
    qm_progress progress;
    const qm_recipe *recipe;
    const qm_pattern_scope *patterns;
    qm_mode mode;
    qm_weight_type weights;   /* int4 is for the static and weight-only modes, fp16 for the last */
    size_t group_size;        /* weight-only: the weights that share a scale; by default, 32 */
    bool per_token;           /* dynamic: a scale for each row of activations */
    bool standard_ops;        /* write no operator of the domain com.microsoft */
    qm_dtype io;              /* static: QM_INT8 or QM_UINT8 makes float inputs and outputs codes */
    const char *const *stats; /* static: files of qm_calibrate(), in any order */
    size_t stats_count;

    /* A budget is one of these three. As few layers as it takes get more bits, or stay float. */
    double min_sqnr;    /* decibels, at every output */
    double max_drop;    /* points of top-1 with `labels`, or of `metric`; either makes 0 count */
    size_t max_bytes;   /* of the model; as few layers as it takes get 4-bit weights */
    const char *labels; /* the path of a labels file */
    qm_metric metric;
    qm_data *validation; /* where the budget is measured; by default, on the calibration data */
} qm_quantize_options;

/* A string that does not apply is empty. */
typedef struct {
    const char *name, *op;
    const char *platform; /* a target's name, "fp32", "fp16" or "shape_or_index" */
    const char *group;    /* the root of the nodes that run as one with it */
    const char *reason;   /* for the platform */
    const char *kernel;   /* the fast engine's step, "reference", "fused" or "deferred" */
} qm_node_report;

typedef struct {
    bool met;            /* if not, the model is the one that came closest */
    double reached;      /* decibels, points dropped or bytes, as the budget is */
    size_t changed;      /* layers and other operators that have another width than without it */
    double int8_percent; /* of the multiply-accumulates, on at most 8 bits on both sides */
    double ms, plain_ms; /* of one run here: of the model, and of the one without a budget */
    const char *recipe; /* YAML that, in place of the budget and any recipe, gives the same model */
} qm_budget_report;

typedef struct {
    const char *target;
    size_t bytes_before, bytes_after;
    size_t layers, layers_quantized; /* convolutions and matrix products */
    const qm_node_report *const *left_float;
    size_t left_float_count;
    size_t calibration_samples;
    /* The outputs on a few of those samples; NULL if there were none. It has layers only if an
     * output is plainly broken. */
    const qm_comparison *check;
    bool blank_samples;             /* every input that was calibrated had one value throughout */
    const qm_budget_report *budget; /* NULL without one */
} qm_quantize_report;

/* Makes a quantized model. Without a budget `report` may be NULL, which saves the check.
 * `calibration` may be NULL with `stats`, outside the static mode, and for a model that was trained
 * with fake quantization and brings all its scales. */
QM_API qm_status qm_quantize(const qm_model *model, qm_data *calibration,
                             const qm_quantize_options *options, qm_model **out,
                             const qm_quantize_report **report, qm_error *err);

/* Writes the statistics of a shard of the samples to `path`, whole or not at all, for the option
 * `stats`. The options are those that qm_quantize() will get. `samples`, which may be NULL,
 * receives the number of items. */
QM_API qm_status qm_calibrate(const qm_model *model, qm_data *shard,
                              const qm_quantize_options *options, const char *path, size_t *samples,
                              qm_error *err);

typedef struct {
    const char *node, *op;
    const char *rule; /* a sentence about "it", the node */
} qm_broken_rule;

typedef struct {
    const qm_node_report *const *nodes;
    size_t node_count;
    int64_t opset;
    size_t bytes;
    /* Why the nodes have no `kernel`, if they have none: the inputs' shapes are needed for that. */
    const char *no_plan_reason;
    bool dispatched; /* the nodes are as qm_quantize() would place them */
    /* With options: where the quantized nodes break the rules of the target. */
    const qm_broken_rule *const *broken_rules;
    size_t broken_rule_count;
} qm_inspection;

/* The nodes of the simplified model: as they are or, with options, as qm_quantize() would place
 * them, unless it has. A symbolic batch is taken as 1. */
QM_API qm_status qm_inspect(const qm_model *model, const qm_quantize_options *options,
                            const qm_inspection **out, qm_error *err);

typedef struct {
    const char *const *names; /* sorted */
    size_t count;
} qm_operator_list;

/* The operators that a build needs to run the model, as the build option QMILL_OPS takes them:
 * its own, and those that the engine rewrites them into. */
QM_API qm_status qm_list_operators(const qm_model *model, const qm_operator_list **out,
                                   qm_error *err);

/* ---- Exporting ---- */

typedef struct {
    size_t size;
    const char *format; /* one of docs/export.md; by default, that of each part's target */
    qm_progress progress;
    const char *cache_header; /* TensorRT's; by default, "TRT-8601-EntropyCalibration2" */
} qm_export_options;

/* The nodes of one platform that run in a row. A string that does not apply is empty. */
typedef struct {
    const char *platform, *format;
    const char *const *files; /* in the folder */
    size_t file_count;
    const char *note; /* what the user has yet to see to */
} qm_part_report;

typedef struct {
    const qm_part_report *const *parts;
    size_t part_count;
} qm_export_report;

/* Writes the files that the toolchains of a quantized model's targets read, and a manifest.json:
 * all of them, or else the folder stays as it was. It is created if its parent exists. `report` may
 * be NULL. */
QM_API qm_status qm_export(const qm_model *model, const char *folder,
                           const qm_export_options *options, const qm_export_report **report,
                           qm_error *err);

/* ---- Generating C ---- */

typedef struct {
    size_t size;
    const char *name; /* of the files, and the prefix in C; by default, that of the model's file */
} qm_code_options;

typedef struct {
    const char *name;
    const char *const *files; /* in the folder */
    size_t file_count;
    size_t flash_bytes; /* of constants, on a 32-bit processor; the code comes on top */
    size_t arena_bytes, io_bytes;
    uint64_t macs;          /* multiply-accumulates */
    const char *float_node; /* the first that needs floating point; empty if none does */
} qm_code_report;

/* Writes a quantized model as freestanding C99, as docs/codegen.md describes: all the files, or
 * else the folder stays as it was. It is created if its parent exists. A symbolic batch is taken as
 * 1. `report` may be NULL. */
QM_API qm_status qm_generate_code(const qm_model *model, const char *folder,
                                  const qm_code_options *options, const qm_code_report **report,
                                  qm_error *err);

/* Releases any report of this header, such as a qm_profile or a qm_inspection. */
QM_API void qm_report_free(const void *report);

#ifdef __cplusplus
}
#endif

#endif
