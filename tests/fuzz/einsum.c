/* The target for einsum equations. The operands are made to suit each, so that many are valid. */
#include <ctype.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

enum {
    MOST_OPERANDS = 8
};

static void write_seeds(void)
{
    static const char *const texts[] = {
        "ij,jk->ik",   "bij, bjk -> bik",  "ii",  "ii->i",        "i,j",
        "...ij,...jk", "a...a,B...->...B", ",->", "iI,Ij,jd->di", "abc,efg,ijk->cgk"};
    write_text_seeds(texts, COUNT_OF(texts));
}

/* In every other operand capitals have the size 1, and "..." is shorter, so that both broadcast. */
static wk_tensor *operand_for(const char *labels, int index)
{
    static const int64_t sizes[] = {2, 3, 2, 1};
    wk_dims shape = {0};
    for (; *labels && !strchr(",-", *labels) && shape.count < WK_MAX_DIMS; labels++) {
        unsigned char label = (unsigned char)*labels;
        if (isupper(label) && index % 2)
            shape.items[shape.count++] = 1;
        else if (isalpha(label))
            shape.items[shape.count++] = label == 'z' ? 0 : sizes[label % COUNT_OF(sizes)];
        else if (strncmp(labels, "..", 2) == 0 && (index % 2 == 0 || labels[2] == '.'))
            shape.items[shape.count++] = 2;
    }
    return wk_randint(-2, 3, shape, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
}

static void run(const uint8_t *bytes, size_t size)
{
    char *equation = as_text(bytes, size);
    wk_tensor *operands[MOST_OPERANDS] = {operand_for(equation, 0)};
    int count = 1;
    for (const char *at = equation; (at = strchr(at, ',')) && count < MOST_OPERANDS; count++)
        operands[count] = operand_for(++at, count);
    wk_tensor *result = wk_einsum(equation, (wk_tensors){operands, count});
    char *arrow = strstr(equation, "->");
    if (!succeeded(result) || !arrow)
        return;
    /* Whichever labels the result keeps, its sum is the same, and exact for these small numbers. */
    arrow[2] = '\0';
    double total = wk_item(wk_einsum(equation, (wk_tensors){operands, count}));
    REQUIRE(total == wk_item(wk_sum(result, WK_NO_DIMS, false)) || wk_error() == WK_ERROR_MEMORY);
}

const fuzz_target einsum_target = {"einsum", write_seeds, run, LLVMFuzzerMutate,
                                   .may_run_out = true};
