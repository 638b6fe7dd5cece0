/* wick_bench_csv: reads a table as float64, as pandas does, and prints one line of JSON. */
#include <stdio.h>
#include <time.h>
#include <wick/data.h>
#include <wick/wick.h>

#include "bench/measure.h"

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: wick_bench_csv FILE\n", stderr);
        return 2;
    }
    wk_scope *scope = wk_scope_open();
    double start = seconds_now(), before_mb = peak_resident_mb();
    clock_t cpu_start = clock();
    wk_tensor *x =
        wk_table_tensor(wk_read_csv(argv[1], NULL), WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
    double seconds = seconds_now() - start, cpu = (double)(clock() - cpu_start) / CLOCKS_PER_SEC;
    double mb = peak_resident_mb() - before_mb, sum = wk_item(wk_sum(wk_abs(x), WK_NO_DIMS, false));
    if (wk_error() == WK_OK)
        printf("{\"seconds\": %g, \"cpu\": %g, \"mb\": %g, \"sum\": %.17g}\n", seconds, cpu, mb,
               sum);
    else
        fprintf(stderr, "%s\n", wk_error_message());
    wk_scope_close(scope);
    return wk_error() != WK_OK;
}
