#!/usr/bin/env bash
# Installs what the emulator engine needs, on Debian 12 or 13: QEMU, a RISC-V GCC, and an Xtensa
# GCC with newlib built from Debian's sources. The first run takes about 10 minutes; later ones find the cache.
#
# The compiler targets QEMU's de233_fpu core, whose instruction set is the ESP32's (MAC16, loops,
# register windows, single-precision FPU) less MULSH and MULUH. So its output is legal ESP32 code.
set -euo pipefail
source "$(dirname "$0")/debian.sh"

prefix=$(realpath -m "${DLQ_XTENSA:-${DLQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dlq}/xtensa}")
target=xtensa-esp32sim-elf
suite=trixie

is_debian || { echo "The emulator's tools can be installed only on Debian 12 or 13." >&2 && exit 1; }
install_packages build-essential qemu-system-misc {gcc,picolibc}-riscv64-unknown-elf
command -v qemu-system-riscv32 >/dev/null || install_packages qemu-system-riscv # Debian 13
# The C library is installed last, so an interrupted build starts again.
[[ -f $prefix/$target/lib/libc.a && -f $prefix/$target/include/stdio.h ]] && exit
install_packages libgmp-dev libmpfr-dev libmpc-dev bison flex texinfo xz-utils

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH=$prefix/bin:$PATH MAKEFLAGS=-j$(nproc)

download_sources() {
    pin_debian_13
    "${apt[@]}" download binutils-source/$suite gcc-14-source/$suite newlib-source/$suite
    "${apt[@]}" source --download-only qemu
    for deb in ./*.deb; do dpkg-deb -x "$deb" debs; done
    unpack binutils debs/usr/src/binutils/binutils-*.tar.xz
    unpack gcc debs/usr/src/gcc-14/gcc-14*.tar.xz
    patch -d gcc -p2 <debs/usr/src/gcc-14/debian/patches/gcc-gfdl-build.diff # Debian strips the manual
    unpack newlib debs/usr/src/newlib/newlib-*.tar.xz
    unpack qemu qemu_*.orig.tar.xz --wildcards '*/core-de233_fpu/*'
}

unpack() { mkdir "$1" && tar -xf "$2" -C "$1" --strip-components=1 "${@:3}"; }

# The stock configuration is a big-endian core without MAC16 or an FPU.
describe_core() {
    local core=qemu/target/xtensa/core-de233_fpu option
    { echo '#include "ansidecl.h"' && cat $core/xtensa-modules.c.inc; } >binutils/bfd/xtensa-modules.c
    for option in BE=0 MAC16=1 MUL16=1 MUL32=1 MUL32_HIGH=0 DIV32=1 NSA=1 MINMAX=1 SEXT=1 LOOPS=1 \
        BOOLEANS=1 FP=1 FP_DIV=1 FP_RECIP=1 FP_SQRT=1 FP_RSQRT=1 MMU=0; do
        sed -i -E "s/^(#define XCHAL_HAVE_${option%=*})\s.*/\1 ${option#*=}/" {binutils,gcc}/include/xtensa-config.h
    done
    sed -i 's/^#define XTENSA_CONFIG_H/&\n#define XCHAL_HAVE_FP_POSTINC 1\n#define XCHAL_HAVE_CLAMPS 1/' \
        {binutils,gcc}/include/xtensa-config.h
}

configure() {
    mkdir "build-$1"
    (cd "build-$1" && "../$1/configure" --target=$target --prefix="$prefix" --disable-nls --disable-multilib \
        CFLAGS=-O1 CXXFLAGS=-O0 CFLAGS_FOR_TARGET='-O2 -mlongcalls' "${@:2}")
}

echo "Building Xtensa GCC in $prefix. This takes about 10 minutes." >&2
exec 3>&2 >"$work/log" 2>&1
trap 'tail -n 40 "$work/log" >&3' ERR
set -E

cd "$work"
download_sources
describe_core

configure binutils --disable-gdb --disable-gprofng --disable-werror
make -C build-binutils MAKEINFO=true all-{gas,ld,binutils}
make -C build-binutils MAKEINFO=true install-strip-{gas,ld,binutils}

configure gcc --enable-languages=c --with-newlib --without-headers --without-isl --disable-lto \
    --disable-shared --disable-threads --disable-gcov --disable-analyzer --disable-plugin --enable-checking=release
make -C build-gcc MAKEINFO=true all-gcc all-target-libgcc
make -C build-gcc MAKEINFO=true install-strip-gcc install-target-libgcc

install -D -t "$prefix/$target/include/xtensa/config" qemu/target/xtensa/core-de233_fpu/core-isa.h
configure newlib --disable-newlib-supplied-syscalls --enable-newlib-io-long-long --enable-newlib-io-c99-formats
make -C build-newlib MAKEINFO=true all-target-newlib
make -C build-newlib MAKEINFO=true install-target-newlib
