file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(sample_objects OBJECT ${sources})
target_include_directories(sample_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
