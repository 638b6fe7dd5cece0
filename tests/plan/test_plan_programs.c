#include "tests/plan/stateful_programs.h"

TEST(random_programs_run_as_they_do_eagerly)
{
    check_programs(130, WK_CPU);
}
