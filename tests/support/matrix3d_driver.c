/* Runs the calls that tests/matrix3d/driver.py encodes, on the host or on the emulator. It is the
 * library's allocator, so it sees what is freed, and can make each allocation fail in turn. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dl_lib_matrix3dq.h"

#ifdef __XTENSA__
#include "meter.h"
#else
#define METER_START()
#define METER_STOP()
#endif

enum { WORDS = 0, U8 = 1, Q16 = 2, F32 = 4, MOST_BLOCKS = 128, MOST_ARGUMENTS = 32 };
enum { STACK_WORDS = 2048 };

typedef struct {
    int32_t type, is_odd, n, h, w, c, exponent; /* or, after type WORDS, a value's bytes */
    int32_t stride;
    void *items, *matrix;
} argument;

static void *blocks[MOST_BLOCKS];
static int live, countdown, has_failed, errors;
static const char *cause;
static FILE *requests, *replies;

static void require(int holds, const char *what)
{
    if (holds) return;
    fprintf(stderr, "driver: %s\n", what);
    exit(3);
}

void *dlq_port_alloc(size_t bytes)
{
    if (countdown && --countdown == 0) return has_failed = 1, NULL;
    require(live < MOST_BLOCKS, "too many blocks");
    return blocks[live++] = malloc(bytes);
}

static int find(const void *block)
{
    int i = live - 1;
    while (i >= 0 && blocks[i] != block) i--;
    return i;
}

static void *watched[MOST_ARGUMENTS];

void dlq_port_free(void *block)
{
    int i = find(block);
    require(i >= 0, "freed twice");
    blocks[i] = blocks[--live];
    for (i = 0; i < MOST_ARGUMENTS; i++)
        if (watched[i] == block) watched[i] = NULL;
    free(block);
}

static void hear(const char *text) { errors++, cause = text; }

static size_t item_bytes(const argument *a) { return (size_t)a->type * a->n * a->h * a->w * a->c; }

/* As dl_lib_calloc lays a block out, but with no slack, and perhaps only aligned to an item. */
static void *tight_block(size_t bytes, size_t offset)
{
    char *base = dlq_port_alloc(8 + offset + bytes), *block = base + 8 + offset;
    memcpy(block - sizeof base, &base, sizeof base);
    return block;
}

static void build(argument *a, int index)
{
    a->matrix = watched[index] = NULL;
    if (a->type == WORDS) return;
    void *item = memcpy(tight_block(item_bytes(a), a->is_odd * a->type), a->items, item_bytes(a));
    int w = a->w, h = a->h, c = a->c, n = a->n;
    a->matrix = tight_block(a->type == Q16 ? sizeof(dl_matrix3dq_t) : sizeof(dl_matrix3d_t), 0);
    watched[index] = blocks[live - 1];
    if (a->type == Q16)
        *(dl_matrix3dq_t *)a->matrix = (dl_matrix3dq_t){w, h, c, n, w * c, a->exponent, item};
    if (a->type == U8) *(dl_matrix3du_t *)a->matrix = (dl_matrix3du_t){w, h, c, n, w * c, item};
    if (a->type == F32) *(dl_matrix3d_t *)a->matrix = (dl_matrix3d_t){w, h, c, n, w * c, item};
}

static void put(int32_t word) { fwrite(&word, 4, 1, replies); }

#define DESCRIBE(T, e)                                                                             \
    (argument)                                                                                     \
    {                                                                                              \
        type, 0, ((T *)m)->n, ((T *)m)->h, ((T *)m)->w, ((T *)m)->c, e, ((T *)m)->stride,          \
            ((T *)m)->item, m                                                                      \
    }

static void put_matrix(void *m, int type)
{
    argument a = !m            ? (argument){0}
                 : type == Q16 ? DESCRIBE(dl_matrix3dq_t, ((dl_matrix3dq_t *)m)->exponent)
                 : type == U8  ? DESCRIBE(dl_matrix3du_t, 0)
                               : DESCRIBE(dl_matrix3d_t, 0);
    require(a.stride == a.w * a.c, "wrong stride");
    fwrite(&a, 4, 8, replies);
    if (m) fwrite(a.items, 1, item_bytes(&a), replies);
}

static void release(void *m, int type)
{
    if (type == Q16) dl_matrix3dq_free(m);
    if (type == U8) dl_matrix3du_free(m);
    if (type == F32) dl_matrix3d_free(m);
}

static struct {
    void *matrix;
    int type, integer, sizes[2];
} result;

static const void *copied(void *to, const argument *a, size_t bytes)
{
    return memcpy(to, &a->is_odd, bytes);
}

static void take_block(void *block, const argument *a)
{
    if (!block) return;
    int bytes = a[0].is_odd * a[1].is_odd, align = a[2].is_odd, saved = countdown;
    require(!align || (uintptr_t)block % align == 0, "misaligned block");
    countdown = 0;
    dl_matrix3du_t *copy = result.matrix = dl_matrix3du_alloc(1, 1, 1, bytes);
    memcpy(copy->item, block, bytes);
    dl_lib_free(block);
    result.type = U8, countdown = saved;
}

#include "calls.h" /* static void call(int function, const argument *a) */

/* Only the emulator's stack can be read below the stack pointer. */
static __attribute__((noinline)) int stack_mark(int is_painting)
{
    int untouched = STACK_WORDS;
#ifdef __XTENSA__
    volatile uint32_t *top;
    __asm__("addi %0, sp, -64" : "=r"(top));
    for (int i = 0; is_painting && i < STACK_WORDS; i++) top[i - STACK_WORDS] = 0xA5C3A5C3;
    for (untouched = 0; !is_painting && top[untouched - STACK_WORDS] == 0xA5C3A5C3;) untouched++;
#endif
    (void)is_painting;
    return 4 * (STACK_WORDS - untouched) + 64;
}

/* Gives the arguments that were freed, as bits, or -1 if allocation `failing` never came. */
static int attempt(int function, argument *a, int count, int failing, int reads_stack)
{
    int freed = 0, is_argument = 0;
    countdown = has_failed = errors = 0, cause = "";
    memset(&result, 0, sizeof result);
    for (int i = 0; i < count; i++) build(&a[i], i);
    countdown = failing;
    if (reads_stack) stack_mark(1);
    METER_START();
    call(function, a);
    METER_STOP();
    int stack_bytes = reads_stack ? stack_mark(0) : 0;
    if (has_failed) require(errors && !result.matrix, "a failed allocation went unreported");
    if (!failing) {
        put(stack_bytes), put(result.integer), put(result.sizes[0]), put(result.sizes[1]);
        put(strlen(cause)), fputs(cause, replies), put_matrix(result.matrix, result.type);
    }
    for (int i = 0; i < count; i++) {
        if (!failing) put_matrix(watched[i] ? a[i].matrix : NULL, a[i].type);
        freed |= (a[i].matrix && !watched[i]) << i;
        is_argument |= watched[i] && a[i].matrix == result.matrix;
        if (watched[i]) release(a[i].matrix, a[i].type);
    }
    if (!is_argument) release(result.matrix, result.type);
    require(live == 0, "leak");
    return failing && !has_failed ? -1 : freed;
}

int main(int argc, char **argv)
{
    static argument a[MOST_ARGUMENTS];
    int32_t header[4]; /* function, arguments, whether to fail allocations, and to read the stack */
    (void)argc, (void)argv;
#ifdef __XTENSA__
    requests = fopen("requests", "rb"), replies = fopen("replies", "wb");
#else
    requests = stdin, replies = stdout;
#endif
    dl_lib_set_error_handler(hear);
    while (fread(header, 4, 4, requests) == 4) {
        for (int i = 0; i < header[1]; i++) {
            require(fread(&a[i], 4, 8, requests) == 8, "short request");
            size_t bytes = a[i].type ? item_bytes(&a[i]) : 0;
            require(fread(a[i].items = malloc(bytes + 1), 1, bytes, requests) == bytes, "no items");
        }
        int freed = attempt(header[0], a, header[1], 0, header[3]), failures = 0, again;
        while (header[2] && (again = attempt(header[0], a, header[1], failures + 1, 0)) >= 0)
            require(again == freed, "a failure changed what is freed"), failures++;
        put(failures);
        fflush(replies);
        for (int i = 0; i < header[1]; i++) free(a[i].items);
    }
    return 0;
}
