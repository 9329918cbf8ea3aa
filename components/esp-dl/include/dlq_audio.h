/* From PCM to a model's input, and from its scores to detections. This C is the only definition of
 * the features: dlq's Python calls it too. Applications use NAME_listen, or dlq_listen. A
 * structure's offsets count from itself, or from the one that it is a field of. */
#ifndef DLQ_AUDIO_H
#define DLQ_AUDIO_H

#include "dlq_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How scores become detections. */
typedef struct {
    int32_t classes;     /* scores in each step; 0 turns detection off */
    int32_t smoothing;   /* steps whose scores are averaged */
    int32_t least_steps; /* before the first detection */
    int32_t hold_steps;  /* below the threshold, before the same class is detected again */
    float threshold;
    int32_t output;                 /* that holds them */
    DLQ_OFFSET(uint8_t) is_ignored; /* for each class */
    DLQ_OFFSET(dlq_text) names;     /* likewise */
} dlq_spotting;

/* All zero at the start. */
typedef struct {
    int32_t seen, next_slot, held_class, steps_to_hold;
} dlq_spotter;

/* The samples of one frame. They lie in a ring, and so come in two runs. */
typedef struct {
    const int16_t *runs[2];
    int32_t counts[2];
} dlq_pcm_frame;

/* `work` is all zero before the first frame, and is kept from one frame to the next. */
typedef void dlq_features(const void *params, void *work, const dlq_pcm_frame *pcm, float *out);

/* The samples themselves, within -1..1. It has no parameters and no work. */
dlq_features dlq_pcm_features;

enum { DLQ_MICRO_FFT = 512, DLQ_MICRO_MOST_BANDS = 80 };

typedef struct {
    int16_t re, im;
} dlq_complex_q15;

/* Over one octave of the noise estimate. */
typedef struct {
    int16_t start, slope, bend;
} dlq_parabola;

/* What TFLite Micro's microfrontend computes, divided by 25.6. It works in integers. */
typedef struct {
    DLQ_OFFSET(int16_t) taper;            /* Q12 */
    DLQ_OFFSET(dlq_complex_q15) twiddles; /* in the order of their use */
    int32_t bands, first_bin;
    DLQ_OFFSET(uint8_t)
    bin_counts;                  /* between the peaks of neighbouring bands: bands + 1 stretches */
    DLQ_OFFSET(int16_t) falling; /* Q12: the share of each bin that goes to the lower band */
    DLQ_OFFSET(dlq_parabola) gains; /* by the number of bits in the estimate, 0..31 */
    DLQ_OFFSET(int32_t) logarithms; /* ln(1 + i / 32) in Q16, for i in 0..32 */
} dlq_micro_params;

typedef union {
    dlq_complex_q15 points[DLQ_MICRO_FFT / 2];
    uint32_t energies[DLQ_MICRO_FFT / 2];
} dlq_micro_spectrum;

typedef struct {
    dlq_micro_spectrum spectrum;
    int16_t tapered[DLQ_MICRO_FFT];
    int32_t noise[DLQ_MICRO_MOST_BANDS];
} dlq_micro_work;

dlq_features dlq_micro_features;

typedef struct {
    float re, im;
} dlq_complex;

typedef struct {
    int32_t first, count;
} dlq_bins;

/* A mel spectrum in float. Its work is `fft` + 1 dlq_complex values. */
typedef struct {
    DLQ_OFFSET(float) taper;          /* it also brings the samples to their scale */
    DLQ_OFFSET(dlq_complex) twiddles; /* exp(-2 pi i k / fft) for each k below fft */
    int32_t fft, bands;
    int32_t is_magnitude;      /* or else power */
    DLQ_OFFSET(dlq_bins) bins; /* for each band */
    DLQ_OFFSET(float) weights; /* band after band */
    /* A value is log_scale * ln(max(energy, floor) + offset). A scale of 0 takes no logarithm. */
    float floor, offset, log_scale;
    float preemphasis; /* the share of each sample that is taken from the next */
    int32_t step;      /* from one frame to the next; at most a window, where that is not 0 */
} dlq_mel_params;

dlq_features dlq_mel_features;

/* The steps that need all the frames of an input, in their order here. */
typedef struct {
    float depth;         /* if above 0, no value stays further than this below the highest */
    int32_t is_relative; /* the highest value is subtracted */
    DLQ_OFFSET(float) transform; /* none, or a row of weights for each of a frame's `values` */
    float mean, gain;            /* (value - mean) * gain */
    int32_t values;
    int32_t frame_step, value_step; /* in the model's input */
    /* If above 0, each value first loses the mean, and then the spread, of this odd number of
     * frames around it. They are mirrored at the input's ends. */
    int32_t normalized_frames;
    float levels; /* if above 0, values end within 0..1, rounded to this many steps */
} dlq_arrangement;

#define DLQ_MOST_FRAMES_TO_NORMALIZE 256

/* Where the parts of a listener's memory lie, in bytes. It begins with a dlq_hearing. */
typedef struct {
    uint32_t ring, work, frames, input, outputs, history, bytes;
} dlq_listener_layout;

/* How one model hears. Lengths count samples, or frames where they say so. */
typedef struct {
    DLQ_IMPORT(dlq_features) features;
    DLQ_OFFSET(void) params;
    int32_t window, step;                    /* of a frame */
    int32_t width;                           /* floats that `features` writes */
    int32_t frames, hop_frames;              /* in one input, and from one input to the next */
    DLQ_OFFSET(dlq_arrangement) arrangement; /* none if the frames are the input as they are */
    int32_t rate;
    uint32_t features_id; /* the same for sounds whose frames are the same */
    dlq_spotting spotting;
    dlq_listener_layout memory;
} dlq_sound;

/* Takes one step's scores, and returns the class that is detected, or -1. `history` has room for
 * `smoothing` steps. `score` gets the best average among the classes that are not ignored. */
int32_t dlq_spot(const dlq_sound *sound, float threshold, dlq_spotter *spotter, float *history,
                 const float *scores, float *score);

/* All zero at the start. */
typedef struct {
    int32_t next_slot, held; /* `held` is below 0 while samples are skipped */
} dlq_framer;

/* Moves samples from `*pcm` to `ring`, which has room for a window, until they run out or a frame
 * is whole. Then it writes that frame's features, and returns 1. */
int dlq_next_frame(const dlq_sound *sound, dlq_features *compute, dlq_framer *framer, int16_t *ring,
                   void *work, const int16_t **pcm, size_t *count, float *features);

/* Makes the model's input from its frames. The sound has an arrangement. */
void dlq_arrange(const dlq_sound *sound, const float *frames, float *input);

#define DLQ_MOST_SOUND_OUTPUTS 32

/* What one run of the model gave. */
typedef struct {
    dlq_status status;    /* unless it is DLQ_OK, nothing is detected */
    uint64_t samples;     /* heard since the start, up to the end of this step */
    const float *outputs; /* all of the model's, one after the other */
    int32_t detected;     /* the class, or -1 */
    float score;          /* the best smoothed score */
    int32_t listener;     /* which of those given to dlq_listen */
    const float *input;   /* the features that the model got */
} dlq_heard;

typedef void dlq_on_step(void *user, const dlq_heard *heard);

typedef struct {
    uint32_t samples_low, samples_high; /* so that 4-byte alignment serves */
    dlq_framer framer;
    int32_t held_frames;
    dlq_spotter spotter;
    int32_t is_above; /* the latest smoothed score passed the threshold */
} dlq_hearing;

/* One model that hears a stream. */
typedef struct {
    const dlq_model *model;
    dlq_context *context;
    void *memory; /* `listener_bytes`, aligned to 4. Set it to zero to start, or to start again */
    size_t bytes;
    float threshold; /* 0 for the model's own */
} dlq_listener;

/* Takes mono PCM in a piece of any length. It runs each model when a step is due, and then calls
 * `on_step`. Models with the same features share their computation, which the first one's memory
 * keeps. It takes all the PCM whatever a step gives, and returns the first error. */
dlq_status dlq_listen(const dlq_listener *listeners, int32_t listener_count, const int16_t *pcm,
                      size_t count, dlq_on_step *on_step, void *user);

/* The same, where the first listener is a voice-activity model. It detects nothing itself, and the
 * others detect only while its smoothed score is above its threshold. All have the same features.
 */
dlq_status dlq_listen_gated(const dlq_listener *listeners, int32_t listener_count,
                            const int16_t *pcm, size_t count, dlq_on_step *on_step, void *user);

/* What a detected class is called: its name, or else its number. */
const char *dlq_sound_name(const dlq_model *model, int32_t detected);

#ifdef __cplusplus
}
#endif
#endif
