/* The forms of a loop, as dlq_arch.h describes them. */
#define CLAMP 0
#define RELU 1
#define OPEN 2
#define UNCLAMPED 3 /* for outputs that always fit */
#define EXACT 4     /* wide, and writes dlq_exact */
