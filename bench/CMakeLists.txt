file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(wick_bench ${sources})
target_include_directories(wick_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(wick_bench PRIVATE wick Threads::Threads m)
set_source_files_properties(peak.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

foreach(name export half decode stream)
    add_executable(wick_bench_${name} programs/${name}.c measure.c)
    target_include_directories(wick_bench_${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(wick_bench_${name} PRIVATE wick)
endforeach()
foreach(name export half)
    target_sources(wick_bench_${name} PRIVATE workloads.c image_models.c sequence_models.c)
endforeach()

# The op sweep compiles this itself, with its cases. Here it meets the project's warnings.
add_library(wick_bench_ops OBJECT programs/ops.c)
target_link_libraries(wick_bench_ops PRIVATE wick)

file(GLOB ported_sources CONFIGURE_DEPENDS ported/*.c)
add_executable(wick_bench_ported ${ported_sources} measure.c)
target_include_directories(wick_bench_ported PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(wick_bench_ported PRIVATE wick)

add_executable(wick_bench_csv programs/csv.c measure.c)
target_include_directories(wick_bench_csv PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(wick_bench_csv PRIVATE wick_data)

# wick_bench under mpirun. Give it --seconds 0 and --steps, since all ranks must take equally many.
if(WICK_MPI)
    add_executable(wick_bench_mpi ${sources})
    target_include_directories(wick_bench_mpi PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(wick_bench_mpi PRIVATE WITH_MPI)
    target_link_libraries(wick_bench_mpi PRIVATE wick_mpi Threads::Threads m)
endif()
