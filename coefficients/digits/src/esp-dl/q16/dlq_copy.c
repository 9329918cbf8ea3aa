#include "dlq_copy.h"

#include "dlq_model.h"

#if defined(__GNUC__)
typedef uint32_t __attribute__((may_alias)) word;

static inline int is_in_words(const void *to, const void *from, const dlq_runs *runs)
{
    return !(((uintptr_t)to | (uintptr_t)from) & 3) &&
           !((runs->length | runs->to_step | runs->from_step) & 1);
}

/* Each inner loop walks along the runs, which are many and short. */
static inline void copy_words(word *to, const word *from, const dlq_runs *runs)
{
    int32_t words = runs->length / 2, count = runs->count, i = 0;
    int32_t to_step = runs->to_step / 2, from_step = runs->from_step / 2;
    for (; i + 4 <= words; i += 4) {
        for (int32_t run = 0; run < count; run++) {
            const word *source = from + i + run * from_step;
            word *target = to + i + run * to_step;
            uint32_t a = source[0], b = source[1], c = source[2], d = source[3];
            target[0] = a, target[1] = b, target[2] = c, target[3] = d;
        }
    }
    for (; i < words; i++)
        for (int32_t run = 0; run < count; run++) to[i + run * to_step] = from[i + run * from_step];
}
#endif

void DLQ_HOT(dlq_copy_runs)(int16_t *to, const int16_t *from, const dlq_runs *runs)
{
#if defined(__GNUC__)
    if (is_in_words(to, from, runs)) {
        copy_words((word *)(void *)to, (const word *)(const void *)from, runs);
        return;
    }
#endif
    const dlq_runs r = *runs;
    int32_t i = 0;
    for (; i + 3 <= r.length; i += 3) {
        for (int32_t run = 0; run < r.count; run++) {
            const int16_t *source = from + i + run * r.from_step;
            int16_t *target = to + i + run * r.to_step;
            int16_t a = source[0], b = source[1], c = source[2];
            target[0] = a, target[1] = b, target[2] = c;
        }
    }
    for (; i < r.length; i++)
        for (int32_t run = 0; run < r.count; run++)
            to[i + run * r.to_step] = from[i + run * r.from_step];
}

void DLQ_HOT(dlq_zero_runs)(int16_t *to, const dlq_runs *runs)
{
    const dlq_runs r = *runs;
    for (int32_t run = 0; run < r.count; run++) {
        int16_t *target = to + run * r.to_step;
        for (int32_t i = 0; i < r.length; i++) target[i] = 0;
    }
}
