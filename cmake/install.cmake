# What `cmake --install` and CPack deliver.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(staging ${PROJECT_BINARY_DIR}/package)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wick)

# The installed files find each other by relative paths, so that the prefix can be moved.
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_headers ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH program_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# The linker flags for a list of library files. A folder that the linker does not search by itself
# also goes on the run path.
function(wick_link_flags result)
    set(flags "")
    foreach(file ${ARGN})
        cmake_path(GET file PARENT_PATH folder)
        cmake_path(GET file STEM stem)
        if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
            list(APPEND flags -L${folder} -Wl,-rpath,${folder})
        endif()
        string(REGEX REPLACE "^lib" "-l" flag ${stem})
        list(APPEND flags ${flag})
    endforeach()
    set(${result} ${flags} PARENT_SCOPE)
endfunction()

# Installs a library in both forms, with its pkg-config file. PRIVATE_FLAGS are what its archive
# needs to link.
function(wick_install_library name description)
    cmake_parse_arguments(PARSE_ARGV 2 PC "" "REQUIRES" "CFLAGS;FLAGS;PRIVATE_FLAGS")
    set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${name} ${name}_static EXPORT wick
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    target_link_libraries(${name}_static PUBLIC "$<INSTALL_INTERFACE:${PC_PRIVATE_FLAGS}>")
    foreach(list PC_CFLAGS PC_FLAGS PC_PRIVATE_FLAGS)
        string(REPLACE ";" " " ${list} "${${list}}")
    endforeach()
    configure_file(cmake/library.pc.in ${staging}/${name}.pc @ONLY)
    install(FILES ${staging}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

file(GLOB headers CONFIGURE_DEPENDS include/wick/*.h)
list(FILTER headers EXCLUDE REGEX "/(data|distributed)\\.h$")

wick_link_flags(flags ${PROTOBUF_C_LINK_LIBRARIES} ${WICK_YAJL_ARCHIVE} ${WICK_LINKED_BLAS})
if(WICK_VULKAN AND CMAKE_DL_LIBS)
    list(APPEND flags -l${CMAKE_DL_LIBS})
endif()
wick_install_library(wick "${PROJECT_DESCRIPTION}"
                     PRIVATE_FLAGS ${flags} -pthread -lm -Wl,--gc-sections)

if(WICK_MPI)
    list(APPEND headers include/wick/distributed.h)
    find_package(MPI REQUIRED COMPONENTS C)
    wick_link_flags(flags ${MPI_C_LIBRARIES})
    list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
    wick_install_library(wick_mpi "Data-parallel training for wick" REQUIRES wick
                         CFLAGS ${includes} FLAGS ${flags})
endif()

if(WICK_PROGRAMS)
    list(APPEND headers include/wick/data.h)
    install(DIRECTORY include/wick/data DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick)
    get_directory_property(files DIRECTORY data DEFINITION library_files)
    wick_link_flags(flags ${files})
    wick_install_library(wick_data "Data sets, batches and progress reports for wick" REQUIRES wick
                         PRIVATE_FLAGS ${flags} -lm)
endif()

if(TARGET wick_cli)
    set_target_properties(wick_cli PROPERTIES INSTALL_RPATH $ORIGIN/${program_to_libraries})
    install(TARGETS wick_cli)
    install(FILES cli/wick.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

install(EXPORT wick NAMESPACE wick:: FILE wick-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${staging}/wick-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/wick-config.cmake ${staging}/wick-config-version.cmake
        DESTINATION ${package_folder})
