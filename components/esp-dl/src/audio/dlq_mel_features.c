/* A mel spectrum in float, with an FFT of any even length. */
#include <math.h>

#include "dlq_audio.h"

static inline dlq_complex sum(dlq_complex a, dlq_complex b)
{
    return (dlq_complex){a.re + b.re, a.im + b.im};
}

static inline dlq_complex gap(dlq_complex a, dlq_complex b)
{
    return (dlq_complex){a.re - b.re, a.im - b.im};
}

static inline dlq_complex product(dlq_complex a, dlq_complex b)
{
    return (dlq_complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* One pass of a Stockham FFT. `in` holds radix * left interleaved transforms of `length` points,
 * and `out` gets `left` transforms that are `radix` times as long. */
typedef struct {
    const dlq_complex *in, *twiddles;
    dlq_complex *out;
    int32_t length, left;
} pass;

static void join_fours(pass p)
{
    const int32_t left = p.left, apart = p.length * left;
    for (int32_t k = 0; k < p.length; k++) {
        const dlq_complex *in = p.in + 4 * k * left, *by = p.twiddles;
        dlq_complex *out = p.out + k * left;
        for (int32_t i = 0, turn = 2 * k * left; i < left; i++) {
            dlq_complex b = product(in[i + left], by[turn]);
            dlq_complex c = product(in[i + 2 * left], by[2 * turn]);
            dlq_complex d = product(in[i + 3 * left], by[3 * turn]);
            dlq_complex even_sum = sum(in[i], c), even_gap = gap(in[i], c);
            dlq_complex odd_sum = sum(b, d), odd_gap = {b.im - d.im, d.re - b.re};
            out[i] = sum(even_sum, odd_sum), out[i + 2 * apart] = gap(even_sum, odd_sum);
            out[i + apart] = sum(even_gap, odd_gap), out[i + 3 * apart] = gap(even_gap, odd_gap);
        }
    }
}

static void join_any(pass p, int32_t radix)
{
    const int32_t circle = 2 * p.length * radix * p.left;
    for (int32_t k = 0; k < p.length * radix; k++) {
        const dlq_complex *in = p.in + k % p.length * radix * p.left;
        for (int32_t i = 0; i < p.left; i++) {
            dlq_complex total = in[i];
            for (int32_t r = 1, turn = 0; r < radix; r++) {
                turn += 2 * k * p.left;
                if (turn >= circle) turn -= circle;
                total = sum(total, product(in[i + r * p.left], p.twiddles[turn]));
            }
            p.out[k * p.left + i] = total;
        }
    }
}

/* Returns whichever of the two buffers holds the result. */
static dlq_complex *transform(dlq_complex *data, dlq_complex *spare, int32_t points,
                              const dlq_complex *twiddles)
{
    for (int32_t length = 1; length < points;) {
        int32_t radix = points / length % 4 ? 2 : 4;
        while (points / length % radix) radix++;
        const pass p = {data, twiddles, spare, length, points / length / radix};
        if (radix == 4)
            join_fours(p);
        else
            join_any(p, radix);
        spare = data, data = p.out, length *= radix;
    }
    return data;
}

/* Pairs of samples were points. This parts their spectra, and joins them into that of all. */
static void take_energies(const dlq_mel_params *mel, const dlq_complex *z, float *energies)
{
    const int32_t points = mel->fft / 2;
    for (int32_t k = 0; k <= points / 2; k++) {
        dlq_complex low = z[k], high = z[k ? points - k : 0];
        dlq_complex even = {low.re + high.re, low.im - high.im};
        dlq_complex odd = {low.im + high.im, high.re - low.re};
        odd = product(odd, DLQ_AT(dlq_complex, mel, mel->twiddles)[k]);
        dlq_complex a = sum(even, odd), b = gap(even, odd);
        energies[k] = 0.25f * (a.re * a.re + a.im * a.im);
        energies[points - k] = 0.25f * (b.re * b.re + b.im * b.im);
    }
    for (int32_t k = 0; mel->is_magnitude && k <= points; k++) energies[k] = sqrtf(energies[k]);
}

/* A frame that is longer than the FFT is cut. `kept` is the sample before the frame. */
static void taper(const dlq_mel_params *mel, const dlq_pcm_frame *pcm, float *tapered, float *kept)
{
    const float *weights = DLQ_AT(float, mel, mel->taper);
    float before = *kept;
    int32_t at = 0;
    for (int run = 0; run < 2; run++) {
        for (int32_t i = 0; i < pcm->counts[run] && at < mel->fft; i++, at++) {
            const float sample = (float)pcm->runs[run][i];
            tapered[at] = (sample - mel->preemphasis * before) * weights[at];
            before = sample;
        }
    }
    while (at < mel->fft) tapered[at++] = 0;
    if (!mel->step) return;
    const int32_t last = mel->step - 1;
    *kept =
        (float)(last < pcm->counts[0] ? pcm->runs[0][last] : pcm->runs[1][last - pcm->counts[0]]);
}

void dlq_mel_features(const void *params, void *work, const dlq_pcm_frame *pcm, float *out)
{
    const dlq_mel_params *mel = params;
    dlq_complex *data = work, *spare = data + mel->fft / 2;
    float *tapered = work;
    taper(mel, pcm, tapered, &data[mel->fft].re);

    const dlq_complex *spectrum =
        transform(data, spare, mel->fft / 2, DLQ_AT(dlq_complex, mel, mel->twiddles));
    float *energies = spectrum == data ? tapered + mel->fft : tapered;
    take_energies(mel, spectrum, energies);

    const float *weight = DLQ_AT(float, mel, mel->weights);
    for (int32_t band = 0; band < mel->bands; band++) {
        const dlq_bins bins = DLQ_AT(dlq_bins, mel, mel->bins)[band];
        float total = 0;
        for (int32_t i = 0; i < bins.count; i++) total += energies[bins.first + i] * *weight++;
        total = (total > mel->floor ? total : mel->floor) + mel->offset;
        out[band] = mel->log_scale > 0 ? mel->log_scale * logf(total) : total;
    }
}
