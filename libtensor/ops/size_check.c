#include "libtensor/ops/size_check.h"

#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/dynamic.h"

bool is_tracing_for_plan(void)
{
    return this_thread.tracer && this_thread.tracer->keeps_size_checks;
}

void keep_size_check(size_check *check, extents a, extents b, const char *role)
{
    if (is_tracing_for_plan() && !(are_fixed(a) && are_fixed(b)))
        record_requirement(&(require_attrs){.demand = role ? role : "", check, a, b});
}

bool check_sizes_with(size_check *check, extents a, extents b, const char *role)
{
    if (!failed() && check(concrete_dims(a), concrete_dims(b), role))
        keep_size_check(check, a, b, role);
    return !failed();
}

bool check_shapes_with(size_check *check, const wk_tensor *a, const wk_tensor *b, const char *role)
{
    if (a && b && !failed() && check(shape_of(a), shape_of(b), role) && is_tracing_for_plan())
        keep_size_check(check, extents_of(a), extents_of(b), role);
    return !failed();
}

static bool check_equal(wk_dims shape, wk_dims expected, const char *role)
{
    return dims_equal(shape, expected) ||
           fail(WK_ERROR_SHAPE, "%s has the shape %s, where %s is expected", role, DIMS_TEXT(shape),
                DIMS_TEXT(expected));
}

bool check_extents(const wk_tensor *x, extents shape, const char *role)
{
    if (!x || has_extents(x, &shape))
        return !failed();
    return check_sizes_with(check_equal, extents_of(x), shape, role);
}

bool check_same_extents(const wk_tensor *x, const wk_tensor *model, const char *role)
{
    return check_extents(x, extents_of(model), role);
}
