/* Finding a step length that meets the strong Wolfe conditions. */
#ifndef OPTIM_LINE_SEARCH_H
#define OPTIM_LINE_SEARCH_H

#include <wick/tensor.h>

typedef struct line_point {
    double t; /* the step length */
    double loss;
    double slope;    /* of the loss along the line */
    wk_tensor *grad; /* NULL if the evaluation failed */
} line_point;

typedef struct line_search {
    line_point (*evaluate)(void *context, double t);
    void *context;
    line_point start;   /* at t = 0, with a negative slope */
    double resolution;  /* lengths that are closer than this count as equal */
    int64_t max_trials; /* the evaluations that may follow the first */
} line_search;

/* Tries `t` first, and returns the best point, or one whose evaluation failed. */
line_point search_strong_wolfe(const line_search *search, double t);

#endif
