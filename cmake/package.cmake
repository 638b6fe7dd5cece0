# `cpack` makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The wick authors")
set(CPACK_PACKAGE_DESCRIPTION
    "A C library that defines, trains, imports and exports neural networks on a CPU,\n"
    "with the names and the numbers of PyTorch.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# dpkg-shlibdeps would accept any build of OpenBLAS.
if(WICK_LINKED_BLAS)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-openmp)
endif()

# It also overlooks what packed relocations need.
if(WICK_PACKS_RELOCATIONS)
    list(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36)")
endif()
list(JOIN CPACK_DEBIAN_PACKAGE_DEPENDS ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

# Only linking the archives needs these.
set(suggested libprotobuf-c-dev libyajl-dev)
if(WICK_LINKED_BLAS)
    list(APPEND suggested libopenblas-openmp-dev)
endif()
if(WICK_PROGRAMS)
    list(APPEND suggested zlib1g-dev libpng-dev libjpeg-dev libwebp-dev libexif-dev)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

include(CPack)
