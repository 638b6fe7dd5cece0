/* What a metrics log holds. */
#ifndef DATA_REPORT_METRICS_H
#define DATA_REPORT_METRICS_H

#include <wick/data/metrics.h>

#include "data/buffer.h"

typedef struct point {
    double step, value;
} point;

typedef struct series {
    struct series *next; /* a handle that this one keeps, or NULL */
    buffer *points;
    char name[];
} series;

struct wk_metrics {
    series *first;
};

#endif
