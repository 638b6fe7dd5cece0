# The program is called wick, but that target name belongs to the library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(wick_cli ${sources})
set_target_properties(wick_cli PROPERTIES OUTPUT_NAME wick
                                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(wick_cli PRIVATE ${PROJECT_SOURCE_DIR})
set_source_files_properties(train/recorded.c PROPERTIES INCLUDE_DIRECTORIES ${yajl_include})
target_link_libraries(wick_cli PRIVATE sample_objects wick wick_data ${YAJL_LINK_LIBRARIES} Threads::Threads m)
