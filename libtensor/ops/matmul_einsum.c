/* wk_einsum, as diagonals, sums and batched products. */
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/matmul.h>
#include <wick/reduce.h>
#include <wick/shape.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

/* A label is a letter's number, from A to Z and a to z, or that of a dimension of "...". Those
 * count up to the last label, so that they line up from the right. */
enum {
    ALPHABET = 26,
    LETTER_COUNT = 2 * ALPHABET,
    LABEL_COUNT = LETTER_COUNT + WK_MAX_DIMS
};

typedef uint64_t label_set;

typedef struct term {
    wk_tensor *value;
    wk_dims labels;
} term;

typedef struct contraction {
    term *operands;
    int64_t count;
    wk_dims output;
    label_set used, repeated;
    extent size_of[LABEL_COUNT];
} contraction;

static label_set bit_of(int64_t label)
{
    return (label_set)1 << label;
}

static label_set set_of(wk_dims labels)
{
    label_set set = 0;
    for (int d = 0; d < labels.count; d++)
        set |= bit_of(labels.items[d]);
    return set;
}

/* The index of the first `label`, which is among them. */
static int position_of(wk_dims labels, int64_t label)
{
    int d = 0;
    while (d < labels.count && labels.items[d] != label)
        d++;
    return d;
}

static char symbol_of(int64_t label)
{
    return (char)(label < ALPHABET       ? 'A' + label
                  : label < LETTER_COUNT ? 'a' + label - ALPHABET
                                         : '.');
}

static bool insert_label(wk_dims *labels, int index, int64_t label)
{
    if (!check_rank_limit(labels->count + 1))
        return false;
    *labels = dims_with(*labels, index, label);
    return true;
}

/* Reads letters up to a comma, an arrow or the end. `dots` is where "..." stands, or -1. */
static bool read_letters(const char **text, wk_dims *labels, int *dots)
{
    *labels = WK_NO_DIMS;
    *dots = -1;
    const char *at = *text;
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        if (strncmp(at, "...", 3) == 0 && *dots < 0) {
            *dots = labels->count;
            at += 2;
        } else if ((*at >= 'A' && *at <= 'Z') || (*at >= 'a' && *at <= 'z')) {
            if (!insert_label(labels, labels->count, *at <= 'Z' ? *at - 'A' : *at - 'a' + ALPHABET))
                return false;
        } else if (*at != ' ') {
            return fail(
                WK_ERROR_ARGUMENT,
                "a term holds letters and at most one \"...\", but the equation goes on \"%s\"",
                at);
        }
    }
    *text = at;
    return true;
}

static bool insert_dots(wk_dims *labels, int index, int count)
{
    for (int i = 1; i <= count; i++) {
        if (!insert_label(labels, index, LABEL_COUNT - i))
            return false;
    }
    return true;
}

/* `label` has the label, its size, its first size in this operand, and that in earlier ones. */
static bool check_label(wk_dims x, wk_dims label, const char *role)
{
    int64_t size = label.items[1], twin = label.items[2], known = label.items[3];
    return (size == twin && (size == known || size == 1 || known == 1)) ||
           fail(WK_ERROR_SHAPE, "%s '%c' has the size %" PRId64 " in %s, and %" PRId64 " elsewhere",
                role, symbol_of(label.items[0]), size, DIMS_TEXT(x), size != twin ? twin : known);
}

static bool check_sizes(const contraction *all, const term *operand)
{
    extents shape = extents_of(operand->value);
    for (int d = 0; d < shape.count; d++) {
        int64_t label = operand->labels.items[d];
        extent size = shape.items[d], twin = shape.items[position_of(operand->labels, label)];
        extent known = all->used & bit_of(label) ? all->size_of[label] : size;
        if (!(extent_same(size, twin) && extent_same(size, known)) &&
            !check_sizes_with(check_label, shape, EXTENTS(fixed_extent(label), size, twin, known),
                              "the label"))
            return false;
    }
    return true;
}

static void note_sizes(contraction *all, const term *operand)
{
    extents shape = extents_of(operand->value);
    for (int d = 0; d < shape.count; d++) {
        int64_t label = operand->labels.items[d];
        label_set seen = all->used & bit_of(label);
        all->size_of[label] =
            seen ? extent_broadcast(all->size_of[label], shape.items[d]) : shape.items[d];
        all->repeated |= seen;
        all->used |= bit_of(label);
    }
}

static bool read_operand(contraction *all, const char **text, term *operand)
{
    const char *start = *text;
    int dots;
    if (!read_letters(text, &operand->labels, &dots))
        return false;
    int unnamed = operand->value->rank - operand->labels.count;
    if (unnamed < 0 || (unnamed > 0 && dots < 0))
        return fail(WK_ERROR_SHAPE, "the term \"%.*s\" does not suit the operand %s",
                    (int)(*text - start), start, SHAPE_TEXT(operand->value));
    if (!insert_dots(&operand->labels, dots, unnamed) || !check_sizes(all, operand))
        return false;
    note_sizes(all, operand);
    return true;
}

/* `text` is the end of the equation, or its arrow. */
static bool read_output(contraction *all, const char *text)
{
    int dots = 0;
    if (*text) {
        text += 2;
        if (!read_letters(&text, &all->output, &dots))
            return false;
        if (*text)
            return fail(WK_ERROR_ARGUMENT, "the equation goes on \"%s\" after its result", text);
    } else {
        for (int label = 0; label < LETTER_COUNT; label++) {
            if (all->used & ~all->repeated & bit_of(label) &&
                !insert_label(&all->output, all->output.count, label))
                return false;
        }
    }
    for (int d = 0; d < all->output.count; d++) {
        int64_t label = all->output.items[d];
        if (!(all->used & bit_of(label)) || position_of(all->output, label) != d)
            return fail(WK_ERROR_ARGUMENT,
                        "the result's label '%c' is repeated, or is in no operand",
                        symbol_of(label));
    }
    return dots < 0 ||
           insert_dots(&all->output, dots, __builtin_popcountll(all->used >> LETTER_COUNT));
}

static bool read_equation(contraction *all, const char *text, wk_tensors operands)
{
    for (int64_t i = 0; i < operands.count; i++) {
        all->operands[i].value = operands.items[i];
        if (!read_operand(all, &text, &all->operands[i]))
            return false;
        if ((*text == ',') != (i + 1 < operands.count))
            return fail(WK_ERROR_ARGUMENT,
                        "the equation has %s terms than the %" PRId64 " operands",
                        *text == ',' ? "more" : "fewer", operands.count);
        text += *text == ',';
    }
    return read_output(all, text);
}

static extents sizes_of(const contraction *all, wk_dims labels)
{
    extents sizes = {.count = labels.count};
    for (int d = 0; d < labels.count; d++)
        sizes.items[d] = all->size_of[labels.items[d]];
    return sizes;
}

/* Those of `labels` that are in `set`, in their order. */
static wk_dims labels_in(wk_dims labels, label_set set)
{
    for (int d = labels.count - 1; d >= 0; d--) {
        if (!(set & bit_of(labels.items[d])))
            labels = dims_without(labels, d);
    }
    return labels;
}

static wk_dims joined(wk_dims first, wk_dims second)
{
    for (int d = 0; d < second.count; d++)
        insert_label(&first, first.count, second.items[d]);
    return first;
}

/* Takes the diagonals, sums over the labels that are not `needed`, and expands sizes of 1. */
static term simplified(const contraction *all, term x, label_set needed)
{
    for (int d = 1; d < x.labels.count; d++) {
        int64_t label = x.labels.items[d];
        int first = position_of(x.labels, label);
        if (first == d)
            continue;
        x.value = wk_diagonal(x.value, 0, first, d);
        x.labels = joined(dims_without(dims_without(x.labels, d), first), WK_DIMS(label));
        d = 0;
    }
    wk_dims summed = WK_NO_DIMS;
    for (int d = 0; d < x.labels.count; d++) {
        if (!(needed & bit_of(x.labels.items[d])))
            summed.items[summed.count++] = d;
    }
    x.labels = labels_in(x.labels, needed);
    x.value = expand_to(summed.count > 0 ? wk_sum(x.value, summed, false) : x.value,
                        sizes_of(all, x.labels));
    return x;
}

static wk_tensor *in_order(term x, wk_dims labels)
{
    for (int d = 0; d < labels.count; d++)
        labels.items[d] = position_of(x.labels, labels.items[d]);
    return wk_permute(x.value, labels);
}

/* `x` as a batch of matrices. The three lists hold all of its labels. */
static wk_tensor *as_matrices(const contraction *all, term x, wk_dims batch, wk_dims rows,
                              wk_dims columns)
{
    extents shape = EXTENTS(extents_product(sizes_of(all, batch), 0, batch.count),
                            extents_product(sizes_of(all, rows), 0, rows.count),
                            extents_product(sizes_of(all, columns), 0, columns.count));
    return reshape_to(in_order(x, joined(joined(batch, rows), columns)), shape);
}

/* The product, summed over the shared labels that are not `needed`. */
static term multiplied(const contraction *all, term a, term b, label_set needed)
{
    label_set shared = set_of(a.labels) & set_of(b.labels);
    wk_dims batch = labels_in(a.labels, shared & needed),
            inner = labels_in(a.labels, shared & ~needed);
    wk_dims rows = labels_in(a.labels, ~shared), columns = labels_in(b.labels, ~shared);
    wk_dims labels = joined(joined(batch, rows), columns);
    wk_tensor *left = as_matrices(all, a, batch, rows, inner);
    wk_tensor *right = as_matrices(all, b, batch, inner, columns);
    wk_tensor *product = inner.count > 0 ? wk_matmul(left, right) : wk_mul(left, right);
    return (term){reshape_to(product, sizes_of(all, labels)), labels};
}

/* The labels of the result, and of the operands after `index`. */
static label_set needed_after(const contraction *all, int64_t index)
{
    label_set needed = set_of(all->output);
    for (int64_t i = index + 1; i < all->count; i++)
        needed |= set_of(all->operands[i].labels);
    return needed;
}

static wk_tensor *contract(const contraction *all)
{
    term result = simplified(all, all->operands[0], needed_after(all, 0));
    for (int64_t i = 1; i < all->count && !failed(); i++) {
        label_set needed = needed_after(all, i);
        term next = simplified(all, all->operands[i], needed | set_of(result.labels));
        result = multiplied(all, result, next, needed);
    }
    return in_order(result, all->output);
}

wk_tensor *wk_einsum(const char *equation, wk_tensors operands)
{
    API_CALL;
    if (!READY(equation))
        return NULL;
    if (operands.count < 1 || !operands.items)
        return fail_null(WK_ERROR_ARGUMENT, "there is no operand");
    if (!check_tensor_list(operands, "operand", false))
        return NULL;
    wk_scope *scope = wk_scope_open();
    contraction all = {.operands = scope_allocate((size_t)operands.count, sizeof(term)),
                       .count = operands.count};
    return wk_scope_return(
        scope, all.operands && read_equation(&all, equation, operands) ? contract(&all) : NULL);
}
