/* The vector unit of the S3 or the P4, on the host. */
#pragma once
#include "pipeline.h"

typedef uint8_t *guest_memory(uint32_t address, int size, bool is_store);

/* The highest core register that a word names, or -1 if it is no vector instruction. */
int vector_highest_register(uint32_t word);

/* Also fills in `timing`. A misaligned access, which the chip would let pass, stops the run. */
void vector_execute(uint32_t word, uint32_t *registers, uint32_t *sar, guest_memory *memory,
                    instruction *timing);

/* As another task might, sets CFG after each so many instructions. 0 is never. */
extern unsigned disturbed_every;
