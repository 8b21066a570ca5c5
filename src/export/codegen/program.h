/* A program in the making: its memory, its constants, and the statements that run the model.
 *
 * A function here that finds no memory marks the program and returns something harmless, so a run
 * of calls needs one check at its end: qm_program_status(). */
#ifndef QM_EXPORT_CODEGEN_PROGRAM_H
#define QM_EXPORT_CODEGEN_PROGRAM_H

#include "engine/plan.h"

typedef enum { QM_IN_ARENA, QM_IN_INPUT, QM_IN_OUTPUT, QM_IN_FLASH } qm_home;

typedef struct {
    qm_home home;
    const char *name; /* in C, unless it is in the arena */
    qm_dtype dtype;
    size_t bytes;
    /* In the arena: */
    size_t number, offset;
    size_t first, last; /* the statements that use it */
} qm_buffer;

typedef struct {
    qm_buffer *buffer;
    size_t start; /* in elements */
    /* For what a statement reads: its result may overlap this, if it starts at least `lead` bytes
     * before it. */
    bool may_overlap;
    ptrdiff_t lead;
} qm_pointer;

enum { QM_MOST_READS = 2 };

typedef struct {
    const char *comment;
    /* C, in which $y stands for the result, $a and $b for what it reads, $s for the scratch and $n
     * for the size of that. */
    const char *text;
    qm_pointer result, reads[QM_MOST_READS];
    size_t scratch_bytes; /* that it needs */
    size_t ample_bytes;   /* if more, it is faster with this much */
    qm_buffer *scratch;   /* the arena's plan sets it */
} qm_statement;

/* A constant array. One of `row` elements to a panel is an array of structs instead: four biases,
 * and then that many weights. */
typedef struct {
    const char *name, *c_type;
    qm_dtype dtype;
    const void *data;
    size_t count, row;
} qm_array;

/* An input or output, as the program's function takes it. */
typedef struct {
    qm_port port;
    const char *name; /* in C */
} qm_parameter;

typedef struct {
    const char *name; /* in C */
    qm_plan plan;     /* of the shapes only; its arena holds all that the program points to */
    qm_error *err;
    qm_parameter *parameters; /* the inputs, then the outputs */
    size_t input_count, parameter_count;

    QM_VEC(qm_buffer *) buffers;
    QM_VEC(qm_statement) statements;
    QM_VEC(qm_array) arrays;
    QM_VEC(const char *) records; /* definitions of constant structs */
    qm_map names;                 /* of both */

    struct qm_operand *operands; /* by value id */
    const qm_node *node;         /* the one being lowered */
    const qm_node *float_node;   /* the first that needs floating point */
    size_t flash_bytes, arena_bytes;
    uint64_t macs;
    bool by_tables; /* what lower/tables.h describes is wanted */
    bool out_of_memory;
} qm_program;

void qm_program_free(qm_program *p);
qm_status qm_program_status(const qm_program *p);

/* Zeroed memory that lives as long as the program; NULL if there is none. */
void *qm_program_alloc(qm_program *p, size_t count, size_t size);
const char *qm_format_text(qm_program *p, const char *format, ...) QM_PRINTF(2, 3);

/* The same numbers on every machine, so that a model always gives the same files. */
static inline uint32_t qm_next_random(uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 16;
}

/* Room in the arena. Its buffer is NULL if there is no memory. */
qm_pointer qm_add_buffer(qm_program *p, qm_dtype dtype, size_t count);
/* Without a comment, it gets one that names the node. */
void qm_add_statement(qm_program *p, qm_statement statement);
/* Notes that the node computes with floats. */
void qm_use_floats(qm_program *p);

/* These return the name in C, which is made of the next statement's number and `role`. An array
 * borrows its data, and is left out if another starts with the same. */
const char *qm_add_array(qm_program *p, const char *role, qm_array array);
/* `fields` is the inside of the initializer, whose lines get indented. */
const char *qm_add_record(qm_program *p, const char *role, const char *c_type, const char *fields);
const char *qm_add_record_list(qm_program *p, const char *role, const char *c_type,
                               const char *items);
/* A qm_requant for `channels` channels. */
const char *qm_add_requant(qm_program *p, const qm_requant *requant, size_t channels);

#endif
