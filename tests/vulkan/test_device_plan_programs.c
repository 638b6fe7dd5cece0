#include "tests/plan/stateful_programs.h"

TEST(random_programs_run_on_a_device_as_they_do_eagerly)
{
    check_programs(24, open_test_device());
}
