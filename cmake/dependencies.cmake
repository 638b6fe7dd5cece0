# What libwick links, gathered in the target wick_dependencies.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_library(wick_dependencies INTERFACE)
target_link_libraries(wick_dependencies INTERFACE Threads::Threads m)

pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(WICK_PROTOC_C protoc-c REQUIRED)
target_link_libraries(wick_dependencies INTERFACE PkgConfig::PROTOBUF_C)

if(WICK_THREADS)
    set_source_files_properties(libtensor/os/parallel.c PROPERTIES COMPILE_DEFINITIONS WICK_THREADS)
endif()

# Only OpenBLAS's OpenMP build is safe to call from several threads and starts none by itself. Debian
# keeps each build in a folder of its own, which CMake then puts on the run path.
if(WICK_BLAS)
    find_library(WICK_OPENBLAS_LIBRARY NAMES openblaso openblas NAMES_PER_DIR
                 PATH_SUFFIXES openblas-openmp)
    find_path(WICK_OPENBLAS_INCLUDE openblas_config.h PATH_SUFFIXES openblas-openmp openblas)
    if(NOT WICK_OPENBLAS_LIBRARY OR NOT WICK_OPENBLAS_INCLUDE)
        message(FATAL_ERROR "OpenBLAS is missing: install libopenblas-openmp-dev, "
                            "or configure with -DWICK_BLAS=OFF")
    endif()
    find_package(OpenMP REQUIRED COMPONENTS C) # its runtime alone, to hold OpenBLAS to one thread
    set(WICK_LINKED_BLAS ${WICK_OPENBLAS_LIBRARY} ${OpenMP_C_LIBRARIES})
    target_link_libraries(wick_dependencies INTERFACE ${WICK_LINKED_BLAS})
    set_source_files_properties(libtensor/cpu/blas.c PROPERTIES COMPILE_DEFINITIONS WICK_BLAS
                                INCLUDE_DIRECTORIES ${WICK_OPENBLAS_INCLUDE})
endif()

find_path(WICK_DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
set_source_files_properties(libtensor/tensor/interop.c PROPERTIES INCLUDE_DIRECTORIES
                            ${WICK_DLPACK_INCLUDE})

# xxHash is used as a header alone.
find_path(WICK_XXHASH_INCLUDE xxhash.h REQUIRED)
set_source_files_properties(io/checksum.c PROPERTIES INCLUDE_DIRECTORIES ${WICK_XXHASH_INCLUDE})

# yajl.pc gives the folder of the headers, not the one above it that they name each other by. Its
# archive has a name of its own.
pkg_check_modules(YAJL REQUIRED yajl)
cmake_path(SET yajl_include NORMALIZE ${YAJL_INCLUDE_DIRS}/..)
set_source_files_properties(io/header_json.c PROPERTIES INCLUDE_DIRECTORIES ${yajl_include})
target_link_libraries(wick_dependencies INTERFACE ${YAJL_LINK_LIBRARIES})
find_library(WICK_YAJL_ARCHIVE NAMES yajl_s yajl HINTS ${YAJL_LIBRARY_DIRS})
