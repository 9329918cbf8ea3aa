/* The ESP32's internal RAM, as its ROM loader fills it. IRAM's pattern is ESP-IDF's. */
ENTRY(_start)
MEMORY {
    iram : ORIGIN = 0x40080400, LENGTH = 0x1fc00
    dram : ORIGIN = 0x3ffb0000, LENGTH = 0x2c200
}
SECTIONS {
    .iram : { KEEP(*(.vectors)) *(.iram1 .iram1.*) } >iram
    .text : { *(.literal .text .literal.* .text.*) } >iram
    .data : { *(.data .data.* .rodata .rodata.*) } >dram
    .bss : { *(.bss .bss.* COMMON) } >dram
    __heap_start = ALIGN(16);
    __stack_top = ORIGIN(dram) + LENGTH(dram);
    __heap_end = __stack_top - 4096;
    .reset 0xfe000000 : { KEEP(*(.reset)) } /* the emulator's way in; not part of the image */
}
