/* The features of TFLite Micro's microfrontend.
 *
 * They jump from 0 to 5.2 where a band rises above the noise, and quiet bands hold little but the
 * rounding of a 16-bit FFT. An exact FFT therefore comes only within 21 to 30 dB of what models
 * were trained on. So everything before the logarithm rounds where, and as, the microfrontend does.
 */
#include "../q16/dlq_fixed.h"
#include "dlq_audio.h"

enum { POINTS = DLQ_MICRO_FFT / 2, QUARTER = 32767 / 4, HALF = 32767 / 2 };
enum { WEIGHT_BITS = 12, NOISE_BITS = 10, RATE_BITS = 14 };
/* In Q14: how fast the noise estimate follows, and the least share of a band that is kept. */
enum { EVEN_RATE = 409, ODD_RATE = 983, LEAST_KEPT = 819 };

typedef struct {
    int32_t re, im;
} point;

static inline int32_t bit_length(uint32_t value)
{
#if defined(__GNUC__)
    return value ? 32 - __builtin_clz(value) : 0;
#else
    int32_t bits = 0;
    for (; value; value >>= 1) bits++;
    return bits;
#endif
}

static inline uint32_t magnitude(int32_t value) { return (uint32_t)(value < 0 ? -value : value); }

/* Returns the bits of all the magnitudes together. */
static uint32_t DLQ_HOT(dlq_micro_taper)(const int16_t *restrict pcm, const int16_t *restrict taper,
                                         int32_t count, int16_t *restrict out)
{
    uint32_t seen = 0;
    for (; count % 4; count--, out++) {
        *out = (int16_t)(*pcm++ * *taper++ >> WEIGHT_BITS);
        seen |= magnitude(*out);
    }
    for (int32_t quads = count / 4; quads > 0; quads--, pcm += 4, taper += 4, out += 4) {
        int32_t a = pcm[0] * taper[0] >> WEIGHT_BITS, b = pcm[1] * taper[1] >> WEIGHT_BITS;
        int32_t c = pcm[2] * taper[2] >> WEIGHT_BITS, d = pcm[3] * taper[3] >> WEIGHT_BITS;
        out[0] = (int16_t)a, out[1] = (int16_t)b, out[2] = (int16_t)c, out[3] = (int16_t)d;
        seen |= magnitude(a) | magnitude(b) | magnitude(c) | magnitude(d);
    }
    return seen;
}

/* Xtensa has 16 registers, and GCC spills them if it may interleave the parts of a butterfly. It
 * would also spend them on counters and pointers that it derives from the values that it knows. */
#if defined(__XTENSA__) && defined(__GNUC__)
#define SETTLE(z) __asm__ volatile("" : "+r"((z).re), "+r"((z).im)::"memory")
#define CONCEAL(value) __asm__("" : "+r"(value))
#else
#define SETTLE(z) (void)0
#define CONCEAL(value) (void)0
#endif

DLQ_INLINE point at(const dlq_complex_q15 *z) { return (point){z->re, z->im}; }

DLQ_INLINE point scaled(const int16_t *pair, int32_t factor)
{
    return (point){dlq_round_shift(pair[0] * factor, 15), dlq_round_shift(pair[1] * factor, 15)};
}

DLQ_INLINE point turned(int32_t re, int32_t im, const dlq_complex_q15 *by)
{
    return (point){dlq_round_shift(re * by->re - im * by->im, 15),
                   dlq_round_shift(re * by->im + im * by->re, 15)};
}

DLQ_INLINE void put(dlq_complex_q15 *to, int32_t re, int32_t im)
{
    to->re = (int16_t)(re >> 15), to->im = (int16_t)(im >> 15);
}

/* A transform of four points, whose results are scaled for the next pass, so that nothing grows. */
DLQ_INLINE void butterfly(point a, point b, point c, point d, int32_t factor, dlq_complex_q15 *out,
                          int32_t step)
{
    point odd_sum = {(b.re + d.re) * factor, (b.im + d.im) * factor};
    point odd_gap = {(b.re - d.re) * factor, (b.im - d.im) * factor};
    a = (point){a.re * factor + dlq_half(15), a.im * factor + dlq_half(15)};
    c = (point){c.re * factor, c.im * factor};
    SETTLE(a);
    point even_sum = {a.re + c.re, a.im + c.im}, even_gap = {a.re - c.re, a.im - c.im};
    put(out, even_sum.re + odd_sum.re, even_sum.im + odd_sum.im);
    put(out + 2 * step, even_sum.re - odd_sum.re, even_sum.im - odd_sum.im);
    SETTLE(even_gap);
    put(out + step, even_gap.re + odd_gap.im, even_gap.im - odd_gap.re);
    put(out + 3 * step, even_gap.re - odd_gap.im, even_gap.im + odd_gap.re);
}

/* Pairs of samples are points. This pass needs no twiddles. Four neighbours begin four transforms.
 */
static void DLQ_HOT(dlq_micro_first_pass)(const int16_t *in, int32_t shift, dlq_complex_q15 *out)
{
    enum { APART = DLQ_MICRO_FFT / 4 };
    int32_t factor = QUARTER, raising = QUARTER << shift;
    CONCEAL(factor);
    for (const dlq_complex_q15 *end = out + POINTS; out < end; out += POINTS / 4, in += 2) {
        CONCEAL(in);
        CONCEAL(out);
        point b = scaled(in + APART, raising), a = scaled(in, raising);
        SETTLE(b);
        point d = scaled(in + 3 * APART, raising), c = scaled(in + 2 * APART, raising);
        SETTLE(d);
        butterfly(a, b, c, d, factor, out, 1);
    }
}

/* Joins four transforms of `length` points. Their first points need no twiddles. */
DLQ_INLINE void join(dlq_complex_q15 *z, const dlq_complex_q15 *by, int32_t length, int32_t factor)
{
    CONCEAL(factor);
    butterfly(at(z), at(z + length), at(z + 2 * length), at(z + 3 * length), factor, z, length);
    for (const dlq_complex_q15 *end = z++ + length; z < end; z++, by += 3) {
        CONCEAL(z);
        point b = turned(z[length].re, z[length].im, by);
        point d = turned(z[3 * length].re, z[3 * length].im, by + 2);
        SETTLE(b);
        SETTLE(d);
        point c = turned(z[2 * length].re, z[2 * length].im, by + 1);
        SETTLE(c);
        butterfly(at(z), b, c, d, factor, z, length);
    }
}

static void DLQ_HOT(dlq_micro_join_4)(dlq_complex_q15 *z, const dlq_complex_q15 *by)
{
    join(z, by, 4, QUARTER);
}

static void DLQ_HOT(dlq_micro_join_16)(dlq_complex_q15 *z, const dlq_complex_q15 *by)
{
    join(z, by, 16, QUARTER);
}

static void DLQ_HOT(dlq_micro_join_64)(dlq_complex_q15 *z, const dlq_complex_q15 *by)
{
    join(z, by, 64, HALF);
}

DLQ_INLINE uint32_t energy_of_half(int32_t re, int32_t im)
{
    re >>= 1, im >>= 1;
    return (uint32_t)re * (uint32_t)re + (uint32_t)im * (uint32_t)im;
}

/* Parts the spectra of the even and the odd samples, and joins them into that of all. */
static void DLQ_HOT(dlq_micro_energies)(dlq_micro_spectrum *spectrum, const dlq_complex_q15 *by)
{
    for (int32_t k = 1; k <= POINTS / 2; k++, by++) {
        point low = at(spectrum->points + k), high = at(spectrum->points + POINTS - k);
        point even = {low.re + high.re, low.im - high.im};
        point odd = turned(low.re - high.re, low.im + high.im, by);
        spectrum->energies[k] = energy_of_half(even.re + odd.re, even.im + odd.im);
        spectrum->energies[POINTS - k] = energy_of_half(even.re - odd.re, odd.im - even.im);
    }
}

/* A weighted sum of energies has up to 42 bits, since a frame's energies add up to less than 2^30.
 * Its two parts overlap. */
typedef struct {
    uint32_t low_word, above_weight; /* sum mod 2^32, and about sum / 2^WEIGHT_BITS */
} wide_sum;

/* To the nearest whole number. */
DLQ_INLINE int32_t root_of(wide_sum sum)
{
    const uint32_t low_word = sum.low_word;
    int32_t missed = (int32_t)(low_word - (sum.above_weight << WEIGHT_BITS)) >> WEIGHT_BITS;
    uint32_t coarse = sum.above_weight + (uint32_t)missed;
    int is_large = coarse >> (32 - WEIGHT_BITS) != 0;
    uint32_t square = is_large ? coarse : low_word;
    if (!square) return 0;

    int32_t half_bits = bit_length(square) / 2;
    uint32_t guess = ((square >> half_bits) + (1u << half_bits)) / 2;
    guess = (guess + square / guess) / 2;
    guess = (guess + square / guess) / 2;
    if (is_large) {
        guess <<= WEIGHT_BITS / 2;
        guess += (uint32_t)((int32_t)(low_word - guess * guess) / (int32_t)(2 * guess));
    }
    int32_t root = (int32_t)guess, rest = (int32_t)(low_word - guess * guess);
    for (; rest > root; root++) rest -= 2 * root + 1;
    for (; rest <= -root; root--) rest += 2 * root - 1;
    return root;
}

/* Follows the band's noise, and subtracts it. */
DLQ_INLINE int32_t without_noise(int32_t level, int32_t *noise, int32_t rate)
{
    int32_t fine = level << NOISE_BITS, gap = fine - *noise;
    *noise += (gap >> RATE_BITS) * rate + ((gap & ((1 << RATE_BITS) - 1)) * rate >> RATE_BITS);
    int32_t least = (int32_t)((uint32_t)level * LEAST_KEPT >> RATE_BITS);
    return dlq_max((fine - *noise) >> NOISE_BITS, least);
}

/* Per-channel automatic gain: the level over a power of the noise, squared where it is small. */
DLQ_INLINE uint32_t over_noise(int32_t level, int32_t noise, const dlq_parabola *gains)
{
    int32_t bits = bit_length((uint32_t)noise);
    int32_t along = (int32_t)((uint32_t)noise << (31 - bits) >> 20 & 1023);
    const dlq_parabola *curve = gains + bits;
    int32_t rise = dlq_round_shift(((curve->bend * along >> 5) + curve->slope * 32) * along, 15);
    uint32_t ratio = (uint32_t)level * (uint32_t)(curve->start + rise) >> 6;
    return ratio < 8192 ? ratio * ratio >> 20 : (ratio >> 6) - 64;
}

/* 64 ln(8 value), or 0 for 0. */
DLQ_INLINE int32_t logarithm(uint32_t value, const int32_t *table)
{
    if (!value) return 0;
    int32_t bits = bit_length(value);
    uint32_t fraction = value << (32 - bits) << 1;
    const int32_t *near = table + (fraction >> 27);
    int32_t between = (near[1] - near[0]) * (int32_t)(fraction >> 15 & 4095) >> 12;
    return dlq_round_shift((bits + 2) * table[32] + near[0] + between, 10);
}

/* A stretch of bins is the falling side of one band and the rising side of the next. */
static void DLQ_HOT(dlq_micro_bands)(const dlq_micro_params *micro, const uint32_t *energy,
                                     wide_sum *restrict sums)
{
    const int16_t *weight = DLQ_AT(int16_t, micro, micro->falling);
    for (int32_t stretch = 0; stretch <= micro->bands; stretch++, sums++) {
        wide_sum falling = {0, 0};
        uint32_t all = 0;
        for (int32_t count = DLQ_AT(uint8_t, micro, micro->bin_counts)[stretch]; count > 0;
             count--) {
            uint32_t value = *energy++, share = (uint32_t)*weight++;
            all += value, falling.low_word += value * share;
            falling.above_weight += (value >> WEIGHT_BITS) * share;
        }
        sums[0].low_word += falling.low_word, sums[0].above_weight += falling.above_weight;
        sums[1] = (wide_sum){(all << WEIGHT_BITS) - falling.low_word, all - falling.above_weight};
    }
}

void DLQ_HOT(dlq_micro_features)(const void *params, void *memory, const dlq_pcm_frame *pcm,
                                 float *out)
{
    const dlq_micro_params *micro = params;
    dlq_micro_work *work = memory;
    int16_t *tapered = work->tapered;
    int32_t first = pcm->counts[0], count = first + pcm->counts[1];
    uint32_t seen =
        dlq_micro_taper(pcm->runs[0], DLQ_AT(int16_t, micro, micro->taper), first, tapered) |
        dlq_micro_taper(pcm->runs[1], DLQ_AT(int16_t, micro, micro->taper) + first, count - first,
                        tapered + first);
    memset(tapered + count, 0, (size_t)(DLQ_MICRO_FFT - count) * sizeof *tapered);

    /* A quiet frame is raised to fill 16 bits, and lowered again after the square root. */
    int32_t shift = dlq_max(15 - bit_length(seen), 0);
    dlq_complex_q15 *spectrum = work->spectrum.points;
    const dlq_complex_q15 *by = DLQ_AT(dlq_complex_q15, micro, micro->twiddles);
    for (int32_t i = 0; i < 16; i++) /* sorts by reversed base-4 digits */
        dlq_micro_first_pass(tapered + 8 * i, shift, spectrum + (i & 3) * 16 + (i & 12));
    for (int32_t i = 0; i < POINTS; i += 16) dlq_micro_join_4(spectrum + i, by);
    for (int32_t i = 0; i < POINTS; i += 64) dlq_micro_join_16(spectrum + i, by + 3 * 3);
    dlq_micro_join_64(spectrum, by + 3 * (3 + 15));
    dlq_micro_energies(&work->spectrum, by + 3 * (3 + 15 + 63));

    wide_sum sums[DLQ_MICRO_MOST_BANDS + 2];
    sums[0] = (wide_sum){0, 0};
    dlq_micro_bands(micro, work->spectrum.energies + micro->first_bin, sums);
    for (int32_t band = 0, bands = micro->bands; band < bands; band++) {
        int32_t *noise = work->noise + band, level = root_of(sums[band + 1]) >> shift;
        level = without_noise(level, noise, band & 1 ? ODD_RATE : EVEN_RATE);
        uint32_t ratio = over_noise(level, *noise, DLQ_AT(dlq_parabola, micro, micro->gains));
        out[band] =
            (float)logarithm(ratio, DLQ_AT(int32_t, micro, micro->logarithms)) * (1 / 25.6f);
    }
}
