/* The text of a recipe. Its length chooses how the recipe is then used. */
#include "fuzz/subject.h"
#include "target/amend.h"

static const qm_target *usual_target(void)
{
    static qm_target *target;
    qm_error err;
    FUZZ_CHECK(target || qm_target_load("host_int8", &target, &err) == QM_OK, "%s", err.message);
    return target;
}

/* A budget writes the user's recipe out again with more overrides, and reads that. */
static void amend(const qm_recipe *recipe)
{
    static const char *const names[] = {"conv"};
    const qm_amendment amendment = {
        .names = names, .name_count = 1, .key = "platform", .value = "fp32"};
    qm_error err;
    qm_arena arena = {0};
    const char *text;
    qm_recipe *amended;
    FUZZ_CHECK(qm_recipe_amend(recipe, &amendment, 1, &arena, &text, &err) == QM_OK, "%s",
               err.message);
    const qm_bytes bytes = {(const uint8_t *)text, strlen(text)};
    FUZZ_CHECK(qm_recipe_parse("amended.yaml", bytes, &amended, &err) == QM_OK, "%s in\n%s",
               err.message, text);
    FUZZ_CHECK(amended->override_count == recipe->override_count + 1 &&
                   amended->offers.count == recipe->offers.count,
               "the amended recipe differs:\n%s", text);
    qm_recipe_free(amended);
    qm_arena_free(&arena);
}

void fuzz_one(qm_bytes input)
{
    qm_error err = {0};
    qm_recipe *recipe;
    if (!fuzz_ok(qm_recipe_load(fuzz_file("recipe.yaml", input), &recipe, &err), &err))
        return;
    amend(recipe);
    qm_quantize_options options = fuzz_quantize_options(input.size);
    options.target = usual_target();
    options.recipe = recipe;
    fuzz_quantize_subject(&options);
    qm_recipe_free(recipe);
}
