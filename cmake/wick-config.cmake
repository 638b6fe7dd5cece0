# find_package(wick) gives wick::wick and wick::wick_static. The components `data` and `mpi` ask for
# wick::wick_data and wick::wick_mpi, which have a _static form too.
include(CMakeFindDependencyMacro)
include(${CMAKE_CURRENT_LIST_DIR}/wick-targets.cmake)

foreach(wick_component ${wick_FIND_COMPONENTS})
    if(TARGET wick::wick_${wick_component})
        set(wick_${wick_component}_FOUND TRUE)
    elseif(wick_FIND_REQUIRED_${wick_component})
        set(wick_FOUND FALSE)
        set(wick_NOT_FOUND_MESSAGE "wick was installed without the component ${wick_component}")
    endif()
endforeach()

if(wick_mpi_FOUND)
    find_dependency(MPI COMPONENTS C)
endif()
