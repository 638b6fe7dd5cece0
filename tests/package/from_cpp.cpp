// Each public macro, from C++17.
#include <array>
#include <cstdio>
#include <string>
#include <vector>
#include <wick/data.h>
#include <wick/wick.h>

static int failures = 0;

static void check(bool holds, int line)
{
    if (!holds)
        std::fprintf(stderr, "line %d fails %s\n", line, wk_error_message());
    failures += !holds;
}
#define CHECK(condition) check(condition, __LINE__)

static void check_dims()
{
    std::vector<float> values{1, 2, 3, 4, 5, 6};
    wk_tensor *x = wk_from_blob(values.data(), WK_FLOAT32, WK_DIMS(2, values.size() / 2), nullptr);
    CHECK(wk_size(x, 1) == 3);
    CHECK(wk_item(wk_sum(x, WK_NO_DIMS, false)) == 21);
    CHECK(wk_numel(wk_slice(x, 1, 1, WK_END, 1)) == 4);
    CHECK(wk_size(wk_reshape_dynamic(x, WK_SIZES(wk_size_of(x, 1), size_t{1}, -1)), 2) == 2);
}

static void check_lists()
{
    int calls = 0;
    auto counted = [&] { return wk_full(WK_DIMS(1), ++calls, nullptr); };
    std::array<double, 2> joined{};
    wk_to_array(wk_cat(WK_TENSORS(counted(), counted()), 0), joined.data(), WK_FLOAT64, 2);
    CHECK(calls == 2 && joined[0] == 1 && joined[1] == 2);

    // An absent optional input, as each language spells it.
    wk_tensors inputs = WK_TENSORS(counted(), nullptr, NULL);
    CHECK(inputs.count == 3 && inputs.items[0] && !inputs.items[1] && !inputs.items[2]);
}

static void check_options()
{
    const bool bias = false;
    wk_module *net = wk_nn_sequential(
        WK_MODULES(wk_nn_linear(2, 3, WK_OPTS(wk_linear_opts, .bias = bias)), wk_nn_tanh()));
    CHECK(wk_child_count(net) == 2 && wk_parameters(net).count == 1);

    wk_optimizer *adam = wk_adam(wk_parameters(net), WK_OPTS(wk_adam_opts, .eps = 0, .lr = 0.5));
    CHECK(wk_get_option(adam, "default", "lr") == 0.5);
    CHECK(wk_get_option(adam, "default", "eps") == 0);
    CHECK(wk_get_option(adam, "default", "beta1") == 0.9);

    wk_tensor *y =
        wk_conv2d(wk_ones(WK_DIMS(1, 1, 4, 6), nullptr), wk_ones(WK_DIMS(1, 1, 2, 2), nullptr),
                  nullptr, WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2, 4)));
    CHECK(wk_size(y, 2) == 2 && wk_size(y, 3) == 2);
}

static void check_lambda_as_callback()
{
    wk_module *twice = wk_module_new(
        "Twice", 0,
        WK_OPTS(
            wk_module_opts, .forward = [](wk_module *, wk_tensor *x) { return wk_add(x, x); }));
    CHECK(wk_item(wk_forward(twice, wk_scalar(4))) == 8);
}

int main()
{
    wk_scope *scope = wk_scope_open();
    CHECK(std::string(wk_version()) == WK_VERSION);
    check_dims();
    check_lists();
    check_options();
    check_lambda_as_callback();
    wk_loader *loader = wk_loader_from_tensors(WK_TENSORS(wk_eye(5, 5, nullptr)), 2, nullptr);
    CHECK(wk_loader_length(loader) == 3);
    wk_scope_close(scope);
    return failures > 0 || wk_error() != WK_OK;
}
