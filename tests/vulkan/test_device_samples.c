/* Every sample in every form, on the device and on the CPU. SAMPLES=a,b keeps to the rows whose
 * names contain one of those texts, and FORMS likewise. FALLBACK=1 lets the CPU stand in. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "samples/comparison.h"
#include "tests/support/test.h"

static bool is_chosen(const char *name, const char *variable)
{
    if (!getenv(variable))
        return true;
    for (char *part = strtok(scope_format("%s", getenv(variable)), ","); part;
         part = strtok(NULL, ",")) {
        if (strstr(name, part))
            return true;
    }
    return false;
}

/* A driver compiles each kernel again for each dtype, which takes the software driver minutes. So
 * only --slow tries every row in all of them, and otherwise the narrow and wide ones take turns. */
static bool is_due(const sample_form *form, int index)
{
    bool takes_turns = form->dtype != WK_FLOAT32 && form->dtype != WK_INT64;
    return !takes_turns || (index + (form - sample_forms)) % 4 == 0 || getenv("SLOW_TESTS") ||
           getenv("SAMPLES");
}

LOOP_TEST(values_and_gradients_match_the_cpu, FORM_COUNT)
{
    const sample_form *form = &sample_forms[_i];
    if (!is_chosen(form->name, "FORMS"))
        return;
    wk_device device = open_test_device();
    bool may_fall_back = form->dtype == WK_FLOAT64 || getenv("FALLBACK");
    int failures = 0;
    const sample *row;
    for (int i = 0; (row = sample_for(form, i)); i++) {
        if (!is_chosen(row->name, "SAMPLES") || !is_due(form, i))
            continue;
        _mark_point(row->name, i);
        wk_device_allow_fallback(device, may_fall_back || row->flags & SAMPLE_FALLS_BACK);
        if (!compare_with_cpu(row, form, device)) {
            fprintf(stderr, "%s\n", wk_error_message());
            wk_clear_error();
            failures++;
        }
    }
    ck_assert_msg(failures == 0, "%d samples differ in the form %s", failures, form->name);
}
