/* Offsets in dlq_windows. */
#define BLOCKS 0
#define OUTPUT 4
#define GROUP_COUNT 8
#define PIXEL_COUNT 12
#define TAP_COUNT 16
#define KERNEL_X 20
#define FIRST_TAP 24
#define ROW_COUNT 28
#define COLUMN_COUNT 32
#define OFFSET 36
#define COLUMN_STEP 40
#define PIXEL_STEP 44
#define OUTPUT_STEP 48
#define LOW 52
#define HIGH 56
#define WATCH 60
#define ROWS 64
