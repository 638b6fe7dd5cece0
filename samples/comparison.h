/* Holds a device's values and gradients for a sample against the CPU's. */
#ifndef SAMPLES_COMPARISON_H
#define SAMPLES_COMPARISON_H

#include "samples/samples.h"

/* A way to give a sample its inputs. */
typedef struct sample_form {
    const char *name;
    wk_dtype dtype; /* of those that name none */
    int64_t n, m;
    double tolerance; /* as a share of the element's size plus its tensor's mean size */
    bool has_odd_strides;
    bool takes_large_samples;
} sample_form;

enum {
    FORM_COUNT = 10
};

extern const sample_form sample_forms[FORM_COUNT];

/* The rows that a form is tried on, and then NULL. */
const sample *sample_for(const sample_form *form, int index);

/* False, with an error that names the sample and the first difference. Inputs that the CPU refuses,
 * the device must refuse too. It seeds the thread's generator, and leaves no handle in the scope.
 */
bool compare_with_cpu(const sample *row, const sample_form *form, wk_device device);

#endif
