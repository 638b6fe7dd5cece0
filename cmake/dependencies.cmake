# What libwick links, gathered in the target wick_dependencies.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_library(wick_dependencies INTERFACE)
target_link_libraries(wick_dependencies INTERFACE Threads::Threads m)

if(WICK_OPENMP)
    find_package(OpenMP REQUIRED COMPONENTS C)
    target_link_libraries(wick_dependencies INTERFACE OpenMP::OpenMP_C)
endif()

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
target_link_libraries(wick_dependencies INTERFACE PkgConfig::JANSSON)
