/* What the fuzz targets share. scripts/fuzz runs them. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <wick/data.h>
#include <wick/wick.h>

#include "libtensor/base/error.h"

/* Each function runs in a scope of its own. `run` may leave an error pending. */
typedef struct fuzz_target {
    const char *name;
    void (*write_seeds)(void);
    void (*run)(const uint8_t *bytes, size_t size);

    /* Changes an input in place, and returns its new size. */
    size_t (*mutate)(uint8_t *bytes, size_t size, size_t room);

    /* Optional: mixes two inputs into `result`, and returns its size, or 0. */
    size_t (*cross)(const uint8_t *first, size_t first_size, const uint8_t *second,
                    size_t second_size, uint8_t *result, size_t room);

    /* Whether a small input may rightly ask for much memory. If not, running out is a fault. */
    bool may_run_out;
} fuzz_target;

/* Reports a fault, so that libFuzzer saves the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : report_fault(#condition))
_Noreturn void report_fault(const char *what);

/* Requires an error exactly if there is no result, and returns whether there is one. */
bool succeeded(const void *result);

/* Reads every element, for ASan to check. */
void touch(const wk_tensor *x);

/* The path of a file that holds `bytes`. It is named "input", in a folder of this process's own. */
const char *as_file(const void *bytes, size_t size);

/* A text of the current scope, which ends where the bytes do. */
char *as_text(const uint8_t *bytes, size_t size);

/* Seeds ---------------------------------------------------------------------------------------- */

const char *next_seed_path(void);
void write_seed(const void *bytes, size_t size);
void write_gzipped_seed(const void *bytes, size_t size);
void write_text_seeds(const char *const *texts, int count);

/* Mutations ------------------------------------------------------------------------------------ */

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

void seed_choices(unsigned seed);
size_t choose(size_t count); /* from 0 to count - 1 */
#define ONE_OF(array) (array)[choose(COUNT_OF(array))]

/* Mostly small, and otherwise near a power of two where sums and products overflow. */
int64_t odd_integer(void);

/* libFuzzer's own mutations, or else an odd_integer in place of a run of digits. */
size_t mutate_text(uint8_t *bytes, size_t size, size_t room);

/* For a file with a text header, whose length lies in `width` bytes at `offset`, just before it. */
size_t mutate_with_header(uint8_t *bytes, size_t size, size_t room, size_t offset, size_t width);

#endif
