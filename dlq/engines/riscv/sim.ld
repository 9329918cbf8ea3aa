/* picolibc's own layout, with a place for what asks for internal RAM. */
__flash = 0x80000000;
__flash_size = 0x02000000;
__ram = 0x84100000;
__ram_size = 0x07f00000;
__stack_size = 0x00100000;
__free_flash = __flash + __flash_size;
__psram = 0x8d000000;
__psram_end = 0x90000000;
INCLUDE picolibc.ld
PHDRS {
    fast PT_LOAD;
    trap PT_LOAD;
}
SECTIONS {
    .iram 0x84000000 : { *(.iram1*) } :fast
    .dram : { *(.dram1*) } :fast
    .trap 0x8c000000 : { KEEP(*(.trap)) } :trap
}
