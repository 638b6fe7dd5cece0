/* The models that wick_bench trains. Each has a twin in torch_workloads.py, with the same names in
 * its state dict. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <wick/wick.h>

typedef struct workload {
    const char *name;
    wk_module *(*model)(int64_t extra); /* which is added to each hidden width and image side */
    wk_optimizer *(*optimizer)(wk_tensors parameters);
    wk_dims input;  /* the shape of a batch */
    int64_t tokens; /* the input is integers below this, each with a label; or 0 for real numbers */
    int64_t classes;
} workload;

/* The last has no name. */
extern const workload workloads[];

/* NULL if there is none of that name. */
const workload *find_workload(const char *name);

wk_tensor *random_input(const workload *work, int64_t batch, int64_t extra);

wk_module *cnn_model(int64_t extra);
wk_module *resnet18_model(int64_t extra);
wk_module *mobile_model(int64_t extra);
wk_module *lstm_model(int64_t extra);
wk_module *gru_model(int64_t extra);
wk_module *gpt_model(int64_t extra);

#endif
