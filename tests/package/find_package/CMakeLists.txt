# A project that uses an installed wick. scripts/test-package copies the sources beside this file.
cmake_minimum_required(VERSION 3.21)
project(uses_installed_wick C)

find_package(wick 0.1 REQUIRED COMPONENTS data mpi)

add_executable(first_program first_program.c)
target_link_libraries(first_program PRIVATE wick::wick)

add_executable(first_program_static first_program.c)
target_link_libraries(first_program_static PRIVATE wick::wick_static)

add_executable(all_libraries all_libraries.c)
target_link_libraries(all_libraries PRIVATE wick::wick_data wick::wick_mpi)

add_executable(all_libraries_static all_libraries.c)
target_link_libraries(all_libraries_static PRIVATE wick::wick_data_static wick::wick_mpi_static)
