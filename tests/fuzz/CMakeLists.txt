# One program holds all targets. Only the sanitized clang build links it: see scripts/fuzz.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fuzz_objects OBJECT ${sources})
target_include_directories(fuzz_objects PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(fuzz_objects PUBLIC sample_objects wick_data_objects wick_dependencies)
add_dependencies(fuzz_objects wick_common)

if(WICK_FUZZ)
    target_compile_options(fuzz_objects PRIVATE -fno-sanitize=fuzzer-no-link)
    add_executable(wick_fuzz ${WICK_OBJECTS})
    target_link_libraries(wick_fuzz PRIVATE fuzz_objects sample_objects wick_data_objects)
    target_link_options(wick_fuzz PRIVATE -fsanitize=fuzzer)
else()
    # Its compile commands are still there for clang-tidy.
    set_target_properties(fuzz_objects PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
