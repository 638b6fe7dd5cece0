/* A plan's state: named, read and set, written in place, and left as it was by a run that fails. */
#include <string.h>

#include "tests/support/test.h"

#define PLAN_OPTS(...) WK_OPTS(wk_plan_opts, .num_threads = 1, __VA_ARGS__)

enum {
    LAYERS = 2,
    HEADS = 3,
    WIDTH = 8,
    CAPACITY = 500
};

static wk_tensor *state_at(wk_plan *plan, int index)
{
    wk_named_tensors state = wk_plan_state(plan);
    ck_assert_int_gt(state.count, index);
    return state.items[index].tensor;
}

static wk_tensor *look_up(wk_tensor *token)
{
    return wk_embedding(token, FLOATS(WK_DIMS(2, 1), 1, 2), NULL);
}

/* (cache[layers, heads, capacity, width], row[heads, width], place, token) writes the row to each
 * layer in one of several ways, and attends to the cache up to that place. The token is looked up
 * last. */
static wk_tensors write_and_attend(wk_tensors inputs, void *way)
{
    wk_tensor *cache = wk_clone(inputs.items[0]), *row = inputs.items[1], *place = inputs.items[2];
    wk_tensor *rows = wk_unsqueeze(row, 1), *index = wk_reshape(place, WK_DIMS(1));
    for (int layer = 0; layer < LAYERS; layer++) {
        wk_tensor *own = wk_select(cache, 0, layer);
        switch (*(const int *)way) {
        case 0:
            wk_copy_(wk_select_dynamic(own, 1, place), wk_select(rows, 1, 0));
            break;
        case 1:
            wk_add_(wk_narrow_dynamic(wk_transpose(own, 0, 1), 0, place, wk_scalar_int(1)),
                    wk_transpose(rows, 0, 1));
            break;
        case 2:
            wk_index_add_(own, 1, index, rows);
            break;
        case 3:
            wk_scatter_(own, 1, wk_expand(index, WK_DIMS(HEADS, 1, WIDTH)), rows);
            break;
        default:
            cache = wk_select_scatter_dynamic(
                cache, wk_expand(wk_select(rows, 1, 0), WK_DIMS(LAYERS, HEADS, WIDTH)), 2, place);
        }
        wk_tensor *seen = wk_narrow_dynamic(wk_select(cache, 0, layer), 1, wk_scalar_int(0),
                                            wk_add(place, wk_scalar_int(1)));
        rows = wk_scaled_dot_product_attention(rows, seen, seen, NULL);
    }
    return WK_TENSORS(cache, wk_mul(rows, look_up(inputs.items[3])));
}

static wk_tensors step_inputs(int64_t place, int64_t token)
{
    return WK_TENSORS(wk_randn(WK_DIMS(HEADS, WIDTH), NULL), INTEGERS(WK_NO_DIMS, (double)place),
                      INTEGERS(WK_NO_DIMS, (double)token));
}

static wk_tensors with_cache(wk_tensor *cache, wk_tensors rest)
{
    return WK_TENSORS(cache, rest.items[0], rest.items[1], rest.items[2]);
}

LOOP_TEST(a_cache_is_written_in_place_and_a_failed_run_undoes_that, 5)
{
    wk_tensor *cache = wk_randn(WK_DIMS(LAYERS, HEADS, CAPACITY, WIDTH), NULL);
    wk_plan *plan = wk_plan_function(write_and_attend, &_i, with_cache(cache, step_inputs(0, 0)),
                                     PLAN_OPTS(.inputs = "cache, row, place, token",
                                               .outputs = "next, y", .state = "cache=next"));
    ASSERT_OK();
    ck_assert_int_eq(wk_plan_inputs(plan).count, 3);
    ck_assert_str_eq(wk_plan_outputs(plan).items[0].name, "y");
    ck_assert_uint_lt(wk_plan_block_size(plan), sizeof(float) * (size_t)wk_numel(cache) * 2);
    const int64_t places[] = {0, 1, CAPACITY - 1, 7, 7};
    for (int i = 0; i < 5; i++) {
        wk_tensors inputs = step_inputs(places[i], 1);
        wk_tensors expected = write_and_attend(with_cache(cache, inputs), &_i);
        ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(plan, inputs), 0), expected.items[1], 1e-5);
        cache = expected.items[0];
        wk_tensor *before = state_at(plan, 0);
        ASSERT_CLOSE(before, cache, 1e-5);

        wk_plan_forward(plan, step_inputs(places[i], 2));
        ASSERT_ERROR(WK_ERROR_INDEX, "index 2 is out of range");
        wk_plan_forward(plan, step_inputs(CAPACITY, 0));
        ASSERT_ERROR(WK_ERROR_INDEX, "500");
        ASSERT_CLOSE(state_at(plan, 0), before, 0);
    }
}

/* The old values are still needed after the write, or are its source. */
static wk_tensors shift_and_compare(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *old = inputs.items[0], *head = wk_narrow(old, 0, 0, 2);
    wk_tensor *shifted = wk_slice_scatter(old, wk_narrow(old, 0, 1, 3), 0, 0, 3, 1);
    wk_tensor *marked = wk_slice_scatter(shifted, inputs.items[1], 0, 3, 4, 1);
    wk_tensor *other = wk_slice_scatter(shifted, inputs.items[1], 0, 0, 1, 1);
    return WK_TENSORS(wk_neg(head), other, marked);
}

TEST(a_write_copies_while_the_old_values_are_needed)
{
    wk_plan *plan = wk_plan_function(
        shift_and_compare, NULL, WK_TENSORS(FLOATS(WK_DIMS(4), 1, 2, 3, 4), FLOATS(WK_DIMS(1), 0)),
        PLAN_OPTS(.state = "input_0=output_2"));
    wk_tensors outputs = wk_plan_forward(plan, WK_TENSORS(FLOATS(WK_DIMS(1), 9)));
    ASSERT_VALUES(wk_tensor_at(outputs, 0), -1, -2);
    ASSERT_VALUES(wk_tensor_at(outputs, 1), 9, 3, 4, 4);
    ASSERT_VALUES(state_at(plan, 0), 2, 3, 4, 9);
}

/* The first write is done in place through a view. The second reads what it writes over. */
static wk_tensors mark_and_transpose(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = inputs.items[1];
    wk_copy_(wk_narrow(wk_t(x), 0, 0, 1), inputs.items[0]);
    return WK_TENSORS(inputs.items[0],
                      wk_slice_scatter(x, wk_t(wk_narrow(x, 0, 0, 2)), 0, 0, 2, 1));
}

TEST(a_write_copies_if_its_source_was_written_in_place)
{
    wk_tensor *mark = FLOATS(WK_DIMS(1, 3), 7, 8, 9);
    wk_plan *plan = wk_plan_function(mark_and_transpose, NULL,
                                     WK_TENSORS(mark, FLOATS(WK_DIMS(3, 2), 1, 2, 3, 4, 5, 6)),
                                     PLAN_OPTS(.state_count = 1));
    wk_plan_forward(plan, WK_TENSORS(mark));
    ASSERT_VALUES(state_at(plan, 0), 7, 8, 2, 4, 9, 6);
}

static wk_tensors append_and_mark(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *all = wk_cat(WK_TENSORS(inputs.items[1], inputs.items[0]), 0);
    return WK_TENSORS(wk_slice_scatter(inputs.items[1], inputs.items[0], 0, 0, 1, 1), all);
}

TEST(a_write_to_a_growing_state_does_not_reach_its_next_value)
{
    wk_plan *plan = wk_plan_function(append_and_mark, NULL,
                                     WK_TENSORS(FLOATS(WK_DIMS(1), 0), FLOATS(WK_DIMS(2), 1, 2)),
                                     PLAN_OPTS(.inputs = "x, past[length=1..9]", .state_count = 1));
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(FLOATS(WK_DIMS(1), 9))), 0), 9, 2);
    ASSERT_VALUES(state_at(plan, 0), 1, 2, 9);
}

/* As exported decoders are: (x[heads, time, width], mask[1, total], past...) gives (y, present...).
 */
static wk_tensors decode(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *x = inputs.items[0], *present[LAYERS];
    for (int layer = 0; layer < LAYERS; layer++) {
        present[layer] = wk_cat(WK_TENSORS(inputs.items[2 + layer], wk_tanh(x)), 1);
        wk_tensor *scores =
            wk_add(wk_matmul(x, wk_transpose(present[layer], 1, 2)), wk_log(inputs.items[1]));
        x = wk_add(x, wk_matmul(wk_softmax(scores, -1), present[layer]));
    }
    return WK_TENSORS(x, present[1], present[0]);
}

static wk_tensors decoder_inputs(int64_t past, int64_t time)
{
    return WK_TENSORS(wk_randn(WK_DIMS(HEADS, time, WIDTH), NULL),
                      wk_add(wk_rand(WK_DIMS(1, past + time), NULL), wk_scalar(0.1)));
}

static wk_plan *decoder_plan(const char *state)
{
    wk_tensor *empty = wk_zeros(WK_DIMS(HEADS, 0, WIDTH), NULL);
    wk_tensors first = decoder_inputs(0, 1);
    return wk_plan_function(
        decode, NULL, WK_TENSORS(first.items[0], first.items[1], empty, empty),
        PLAN_OPTS(
                .inputs =
                    "x[_, time, _], mask[1, total], past.0.key[_, past, _], past.1.key[_, past, _]",
                .outputs = "y, present.1.key, present.0.key",
                .bounds = "time=1..64, past=0..500, total=1..600", .state = state));
}

static void check_decoding(wk_plan *plan, wk_tensor **past, int64_t time)
{
    wk_tensors inputs = decoder_inputs(wk_size(past[0], 1), time);
    wk_tensors expected =
        decode(WK_TENSORS(inputs.items[0], inputs.items[1], past[0], past[1]), NULL);
    ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(plan, inputs), 0), wk_tensor_at(expected, 0), 1e-4);
    past[0] = expected.items[2];
    past[1] = expected.items[1];
}

TEST(a_key_cache_grows_in_place_until_it_is_full)
{
    wk_plan *plan = decoder_plan("past.*=present.*");
    ASSERT_OK();
    wk_tensor *past[] = {state_at(plan, 0), state_at(plan, 1)};
    const int64_t times[] = {64, 1, 1, 64, 64, 64, 64, 64, 49, 1, 63, 1};
    for (int i = 0; i < 12; i++)
        check_decoding(plan, past, times[i]);
    wk_plan_forward(plan, decoder_inputs(CAPACITY, 1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the state \"past.0.key\" is full");
    wk_plan_refresh(plan, (wk_named_tensors){0});
    ASSERT_CLOSE(state_at(plan, 1), past[1], 1e-4);

    wk_named_tensor shorter[] = {{"past.1.key", past[1] = wk_narrow(past[1], 1, 3, 20)},
                                 {"past.0.key", past[0] = wk_narrow(past[0], 1, 3, 20)}};
    wk_plan_set_state(plan, (wk_named_tensors){shorter, 1});
    wk_plan_forward(plan, decoder_inputs(20, 1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"past\" is 500 in \"past.0.key\", but 20 in \"past.1.key\"");
    wk_plan_set_state(plan, (wk_named_tensors){shorter, 2});
    wk_plan_forward(plan, decoder_inputs(7, 1));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the mask [1, 8]");
    check_decoding(plan, past, 5);
    wk_plan_reset(plan);
    ASSERT_SHAPE(state_at(plan, 0), WK_DIMS(HEADS, 0, WIDTH));
}

static wk_tensors slide_window(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *all = wk_cat(WK_TENSORS(inputs.items[1], inputs.items[0]), 0);
    return WK_TENSORS(wk_sum(all, WK_NO_DIMS, false), wk_slice(all, 0, -3, WK_END, 1));
}

TEST(a_state_may_change_its_size_in_any_way)
{
    wk_plan *plan = wk_plan_function(
        slide_window, NULL, WK_TENSORS(FLOATS(WK_DIMS(1), 0), wk_zeros(WK_DIMS(0), NULL)),
        PLAN_OPTS(.inputs = "x[1], window[length=0..3]", .state_count = 1));
    const double sums[] = {1, 3, 6, 10, 14, 18};
    for (int i = 0; i < 6; i++)
        ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(FLOATS(WK_DIMS(1), i + 1))), 0),
                      sums[i]);
    ASSERT_VALUES(state_at(plan, 0), 4, 5, 6);
}

TEST(bad_state_is_named_and_changes_nothing)
{
    decoder_plan("past.*=next.*");
    ASSERT_ERROR(WK_ERROR_ARGUMENT,
                 "pairs no input with an output; the inputs are \"x\", \"mask\"");
    decoder_plan("past.*");
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "lack \"=\" at character 7");
    decoder_plan("past.*=present.0.key");
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "\"present.0.key\" is in two pairs");

    wk_plan *plan = decoder_plan("past.0.key=present.0.key, past.1.key=present.1.key");
    wk_named_tensor items[] = {{"past.0.key", wk_ones(WK_DIMS(HEADS, 2, WIDTH), NULL)},
                               {"past.1.key", wk_ones(WK_DIMS(HEADS, 501, WIDTH), NULL)}};
    wk_plan_set_state(plan, (wk_named_tensors){items, 2});
    ASSERT_ERROR(WK_ERROR_SHAPE, "\"past\" is 501 in \"past.1.key\"");
    wk_plan_set_size(plan, "past", 3);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "only the state has the axis");
    items[1].name = "mask";
    wk_plan_set_state(plan, (wk_named_tensors){items, 2});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no state \"mask\"");
    ASSERT_SHAPE(state_at(plan, 0), WK_DIMS(HEADS, 0, WIDTH));
}
