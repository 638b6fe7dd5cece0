pkg_check_modules(CHECK IMPORTED_TARGET check)
if(NOT CHECK_FOUND)
    message(WARNING "Check is not installed, so the tests are not built; scripts/test installs it")
    return()
endif()

# The op samples, as a library for the Python judges to export and run.
add_library(wick_samples SHARED support/bridge.c)
target_link_libraries(wick_samples PRIVATE sample_objects wick m)

# One program holds all suites. It links the library's objects, so that tests can reach internals.
file(GLOB_RECURSE suite_sources CONFIGURE_DEPENDS test_*.c)
if(NOT WICK_PROGRAMS)
    list(FILTER suite_sources EXCLUDE REGEX "/tests/data/[^/]*$")
endif()
if(NOT WICK_THREADS)
    list(FILTER suite_sources EXCLUDE REGEX "/test_cpus.c$")
endif()
if(NOT WICK_VULKAN)
    list(FILTER suite_sources EXCLUDE REGEX "/tests/vulkan/[^/]*$")
endif()
add_executable(wick_tests support/main.c support/assertions.c support/bridge.c support/every_op.c
                          support/failing_allocator.c support/failing_disk.c ${suite_sources}
                          ${WICK_OBJECTS})
target_include_directories(wick_tests PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(wick_tests PRIVATE sample_objects wick_dependencies PkgConfig::CHECK
                                         ${CMAKE_DL_LIBS})
if(WICK_VULKAN)
    target_sources(wick_tests PRIVATE support/failing_driver.c ../bench/workloads.c
                                      ../bench/image_models.c ../bench/sequence_models.c)
    target_link_options(wick_tests PRIVATE LINKER:--wrap=find_vulkan_loader)
endif()
# For support/failing_disk.c.
target_link_options(wick_tests PRIVATE LINKER:--wrap=write,--wrap=fsync,--wrap=close,--wrap=rename,--wrap=fopen64)
if(WICK_PROGRAMS)
    target_link_libraries(wick_tests PRIVATE wick_data_objects)
endif()
set_source_files_properties(data/test_old_checkpoint.c onnx_import/test_import.c PROPERTIES
                            COMPILE_DEFINITIONS TEST_DATA_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# Check's macros are written with GNU extensions.
target_compile_options(wick_tests PRIVATE -Wno-pedantic)

foreach(source ${suite_sources})
    get_filename_component(suite ${source} NAME_WE)
    add_test(NAME ${suite} COMMAND wick_tests ${suite})
    if(source MATCHES "/tests/vulkan/[^/]*$")
        set_tests_properties(${suite} PROPERTIES LABELS vulkan FAIL_REGULAR_EXPRESSION
                             "Validation (Error|Warning|Performance)")
    endif()
endforeach()

if(WICK_VULKAN)
    set_tests_properties(test_device_samples PROPERTIES COST 1000) # the longest starts first
endif()

if(WICK_PROGRAMS)
    add_subdirectory(fuzz)
endif()

# A host that is not linked with wick, and loads it for itself.
add_executable(wick_plugin_host hardening/plugin_host.c)
target_include_directories(wick_plugin_host PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(wick_plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME plugin_host COMMAND wick_plugin_host $<TARGET_FILE:wick>)
# LeakSanitizer crashes where it guesses the bounds of a loaded library's thread-local storage.
set_tests_properties(plugin_host PROPERTIES ENVIRONMENT ASAN_OPTIONS=intercept_tls_get_addr=0)

# dist/test_distributed.py starts these under mpirun.
if(WICK_MPI)
    foreach(name checks leaver)
        add_executable(wick_dist_${name} dist/${name}.c)
        target_link_libraries(wick_dist_${name} PRIVATE wick_mpi m)
    endforeach()
endif()
