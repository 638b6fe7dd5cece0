/* All of libwick_data: reading data sets, batching them, and reporting on a training run. Link it
 * with -lwick_data -lwick. The rules of base.h hold here too. */
#ifndef WICK_DATA_H
#define WICK_DATA_H

#include <wick/data/csv.h>
#include <wick/data/idx.h>
#include <wick/data/image.h>
#include <wick/data/loader.h>
#include <wick/data/metrics.h>
#include <wick/data/progress.h>

#endif
