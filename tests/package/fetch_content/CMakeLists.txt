# A project that builds wick from the git repository at WICK_URL, in its smallest form.
cmake_minimum_required(VERSION 3.21)
project(embeds_wick C)

set(WICK_BLAS OFF)
set(WICK_THREADS OFF)
include(FetchContent)
FetchContent_Declare(wick GIT_REPOSITORY ${WICK_URL} GIT_TAG main)
FetchContent_MakeAvailable(wick)

add_executable(first_program first_program.c)
target_link_libraries(first_program PRIVATE wick::wick)

add_executable(first_program_static first_program.c)
target_link_libraries(first_program_static PRIVATE wick::wick_static)
