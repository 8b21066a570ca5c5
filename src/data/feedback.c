#include "data/feedback.h"

#include <stdlib.h>

#include "data/values.h"

const qm_tensor *qm_feedback_inputs(qm_feedback *feedback, const qm_sample *sample)
{
    if (!feedback->next)
        return sample->inputs;
    const qm_signature *signature = qm_data_signature(feedback->data);
    for (size_t i = 0; i < signature->port_count; i++)
        if (!qm_is_state(signature, i))
            feedback->next[i] = sample->inputs[i];
    return feedback->next;
}

static void free_inputs(const qm_signature *signature, qm_tensor *inputs)
{
    for (size_t i = 0; inputs && i < signature->state_count; i++)
        free(inputs[signature->states[i].input].data);
    free(inputs);
}

static qm_status keep(const qm_port *port, const qm_tensor *output, qm_tensor *input, qm_error *err)
{
    QM_TRY(qm_values_need_encoding(port, output->dtype) ? qm_values_encode(port, output, input, err)
                                                        : qm_tensor_copy(input, output, err));
    return qm_port_check(port, input, err);
}

qm_status qm_feedback_keep(qm_feedback *feedback, const qm_tensor *outputs, qm_error *err)
{
    const qm_signature *signature = qm_data_signature(feedback->data);
    if (signature->state_count == 0)
        return QM_OK;
    free_inputs(signature, feedback->last);
    feedback->last = feedback->next;
    feedback->next = calloc(signature->port_count, sizeof *feedback->next);
    if (!feedback->next)
        return QM_NOMEM(err);
    for (size_t i = 0; i < signature->state_count; i++) {
        const qm_state state = signature->states[i];
        QM_TRY_AT(keep(&signature->ports[state.input], &outputs[state.output],
                       &feedback->next[state.input], err),
                  err, "a state cannot be fed back");
    }
    return QM_OK;
}

void qm_feedback_free(qm_feedback *feedback)
{
    free_inputs(qm_data_signature(feedback->data), feedback->next);
    free_inputs(qm_data_signature(feedback->data), feedback->last);
}
