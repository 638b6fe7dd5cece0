# libwick_mpi, shared and static. It uses the public API of libwick alone.
find_package(MPI REQUIRED COMPONENTS C)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wick_mpi_objects OBJECT ${sources})
target_include_directories(wick_mpi_objects PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR})
target_link_libraries(wick_mpi_objects PUBLIC MPI::MPI_C Threads::Threads)

add_library(wick_mpi SHARED)
add_library(wick::wick_mpi ALIAS wick_mpi)
set_target_properties(wick_mpi PROPERTIES SOVERSION ${WICK_SOVERSION}
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(wick_mpi PUBLIC wick MPI::MPI_C PRIVATE wick_mpi_objects)
target_link_options(wick_mpi PRIVATE LINKER:-z,nodelete,--gc-sections)

wick_add_archive(wick_mpi $<TARGET_OBJECTS:wick_mpi_objects>)
target_link_libraries(wick_mpi_static PUBLIC wick_static MPI::MPI_C)
