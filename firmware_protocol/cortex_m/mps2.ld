/* Far less than the board has, to show that a small chip is enough. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 8K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 2K
}

ENTRY(on_reset)

/* The stack comes first, so that an overflow leaves RAM and corrupts no data. */
stack_top = ORIGIN(RAM) + 1K;
kept_over_reset = ORIGIN(RAM) + LENGTH(RAM) - 4;

SECTIONS {
    .text : {
        LONG(stack_top)
        KEEP(*(.vectors))
        *(.text* .rodata*)
    } > FLASH
    .data stack_top : {
        data_start = .;
        *(.data*)
        data_end = .;
    } > RAM AT > FLASH
    .bss : {
        bss_start = .;
        *(.bss*)
        bss_end = .;
    } > RAM
    data_image = LOADADDR(.data);
}

ASSERT(bss_end <= kept_over_reset, "the variables do not fit in RAM")
