"""A program around each fragment of C in the docs, found by words that only that fragment has.

BLOCK stands for the fragment, or HEAD for all but its last paragraph and TAIL for that. A program
runs in its page's folder, after the blocks above it, and must end with status 0.
"""

HEADERS = """
#include <assert.h>
#include <stdio.h>
#include <qmill/custom_op.h>
#include <qmill/ops.h>
"""

CONTEXTS = {
    "int main(": "BLOCK",
    'qm_model_load("int8.onnx"': """
        static float pixels[3 * 224 * 224];
        int main(void) {
            BLOCK
            return !session;
        }""",
    "fashion_run(": """
        #include "generated/fashion.c"
        int main(void) {
            BLOCK
            return scores[0] == scores[1] && scores[1] == scores[2];
        }""",
    "com.example.Cube": """
        HEAD
        int main(void) {
            qm_model *model; qm_session *session; qm_error err; const qm_tensor *y;
            assert(qm_model_load("cube.onnx", &model, &err) == QM_OK);
            TAIL
            assert(status == QM_OK && qm_session_create(model, NULL, &session, &err) == QM_OK);
            const qm_tensor x = {QM_FLOAT32, {1, {3}}, (float[]){1, 2, 3}};
            assert(qm_session_run(session, &x, 1, &y, &err) == QM_OK);
            return ((float *)y->data)[2] != 27;
        }""",
    "the caches, one token longer": """
        int main(void) {
            qm_model *model; qm_session *session; qm_error err; const qm_tensor *outputs;
            assert(qm_model_load("decoder.onnx", &model, &err) == QM_OK);
            assert(qm_session_create(model, NULL, &session, &err) == QM_OK);
            qm_tensor inputs[] = {{QM_FLOAT32, {1, {1}}, &(float){1}}, {QM_FLOAT32, {1, {0}}}};
            const size_t count = 2;
            for (int token = 0; token < 3; token++) {
                BLOCK
            }
            return inputs[1].shape.dims[0] != 3;
        }""",
    "qm_ops_find(": """
        int main(void) {
            float values[1]; double scale = 0.5; int64_t zero_point = 1; qm_error err;
            const qm_tensor q = {QM_INT8, {1, {1}}, &(int8_t){7}};
            const qm_tensor x = {QM_FLOAT32, {1, {1}}, values};
            BLOCK
            return status != QM_OK || values[0] != 3;
        }""",
}


def program_for(fragment):
    contexts = [context for words, context in CONTEXTS.items() if words in fragment]
    assert contexts, f"add a program for this fragment to {__file__}"
    head, _, tail = fragment.rpartition("\n\n")
    text = contexts[0].replace("HEAD", f"\n{head}").replace("TAIL", tail)
    return HEADERS + text.replace("BLOCK", f"\n{fragment}")
