# A toolchain file for Debian's aarch64 cross compiler. WICK_TARGET_ROOT names the folder in which
# the target's packages are unpacked.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WICK_TARGET_ROOT)
set(target_libraries ${WICK_TARGET_ROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${WICK_TARGET_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${target_libraries}/pkgconfig)
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${target_libraries})
