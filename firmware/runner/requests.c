#include "requests.h"

#include <stdlib.h>
#include <string.h>

#include "dlq_audio.h"
#include "dlq_detect.h"

enum { GREET, LOAD, RESET, RUN, LISTEN, SELF_TEST, SWAP_STATE, CHECKSUM };
enum { TWO_CORES = 1, TRACE = 2, TIME = 4, FRAME = 8, IN_BLOCKS = 16 }; /* flags */
enum { GARBAGE = 0xa7 };

/* What follows the kind and the flags of RUN. With a `capacity`, it asks for boxes. */
typedef struct {
    uint32_t samples, most_passes, frame_bytes;
    int32_t width, height, format;
    dlq_rect crop;
    float min_score;
    int32_t capacity;
} run_request;

typedef struct inference {
    uint32_t flags;
    run_request asked;
    float **arrays; /* the inputs, and then the outputs */
    uint64_t *times;
    dlq_box *boxes;
    dlq_point *landmarks;
} inference;

static void put_word(runner *r, uint32_t word) { port_put(r, &word, sizeof word); }

static void put_text(runner *r, const char *text) { port_put(r, text, strlen(text) + 1); }

void runner_release(runner *r)
{
    dlq_arena_free(&r->context);
    free(r->fast_memory), free(r->listener);
    r->fast_memory = r->listener = NULL, r->model.file = NULL, r->is_tested = 0;
}

/* As dlq_arena_alloc does on a heap that is in pieces. */
static dlq_status split_arena(dlq_context *context, const dlq_file *file)
{
    void *state = context->state;
    context->allocated_state = NULL;
    dlq_arena_free(context);
    context->allocated_state = state;
    for (uint32_t i = 0; i < file->block_count; i++) {
        context->block_bytes[i] = DLQ_IN(file, uint32_t, block_bytes)[i];
        if (!(context->blocks[context->block_count++] = malloc(context->block_bytes[i])))
            return DLQ_ERROR_NO_MEMORY;
    }
    return DLQ_OK;
}

void runner_adopt(runner *r, dlq_status opened, int is_in_blocks)
{
    r->status = opened == DLQ_OK ? dlq_arena_alloc(&r->context, &r->model) : opened;
    if (r->status == DLQ_OK && is_in_blocks) r->status = split_arena(&r->context, r->model.file);
    const dlq_facts facts = dlq_describe(&r->model);
    const int is_in_file =
        facts.fast_bytes && r->model.fast == DLQ_IN(r->model.file, void, fast_at);
    if (is_in_file && (r->fast_memory = malloc(facts.fast_bytes + DLQ_FILE_ALIGNMENT))) {
        uint8_t *start = r->fast_memory;
        dlq_use_fast_memory(&r->model, start + -(uintptr_t)start % DLQ_FILE_ALIGNMENT,
                            facts.fast_bytes);
    }
}

static void greet(runner *r)
{
    const dlq_file *file = r->model.file;
    const uint32_t words[] = {DLQ_LAYOUT, r->status, file ? file->checksum : 0, r->most_file_bytes};
    port_put(r, words, sizeof words);
    put_text(r, dlq_describe(&r->model).name), put_text(r, dlq_kernels());
    put_text(r, !file && r->model.error ? r->model.error : "");
}

static uint32_t array_bytes(const runner *r, uint32_t number)
{
    const dlq_file *file = r->model.file;
    const int is_frame = r->job->flags & FRAME && (int32_t)number == file->image_input;
    return is_frame ? r->job->asked.frame_bytes : 4 * DLQ_IN(file, dlq_port, ports)[number].size;
}

/* Each array is a block of its own, as the heap is in pieces. Boxes need no outputs. */
static dlq_status allocate(runner *r, inference *job)
{
    const dlq_file *file = r->model.file;
    const size_t boxes = (size_t)job->asked.capacity;
    const uint32_t count = file->input_count + (boxes ? 0 : file->output_count);
    job->arrays = calloc(file->input_count + file->output_count, sizeof *job->arrays);
    job->times = calloc(file->layer_count, sizeof *job->times);
    job->boxes = malloc(boxes * sizeof(dlq_box) + 1);
    job->landmarks =
        malloc(boxes * (size_t)dlq_describe(&r->model).landmark_count * sizeof(dlq_point) + 1);
    int has_all = job->arrays && job->times && job->boxes && job->landmarks;
    for (uint32_t i = 0; has_all && i < count; i++) /* the self-test fills whole words */
        has_all = (job->arrays[i] = malloc(array_bytes(r, i) + 3)) != NULL;
    return has_all ? DLQ_OK : DLQ_ERROR_NO_MEMORY;
}

static void release(runner *r, inference *job)
{
    const dlq_file *file = r->model.file;
    for (uint32_t i = 0; job->arrays && i < file->input_count + file->output_count; i++)
        free(job->arrays[i]);
    free(job->arrays), free(job->times), free(job->boxes), free(job->landmarks);
}

static void time_step(void *user, const dlq_progress *done)
{
    runner *r = user;
    const uint64_t time = port_lap(r);
    r->job->times[done->layer] += time;
}

static void trace_step(void *user, const dlq_progress *done)
{
    runner *r = user;
    const dlq_layer *layer = DLQ_IN(r->model.file, dlq_layer, layers) + done->layer;
    const int home = DLQ_AT(dlq_operand, r->model.file, layer->operands)[layer->input_count].home;
    if (home == DLQ_IN_OUTPUT || home == DLQ_IN_STATE) return;
    const uint32_t row_bytes = done->output->row_bytes;
    const uint32_t header[] = {(uint32_t)done->layer, (uint32_t)done->first_row * row_bytes,
                               (uint32_t)done->row_count * row_bytes};
    port_put(r, header, sizeof header);
    for (int32_t y = done->first_row; y < done->first_row + done->row_count; y++)
        port_put(r, dlq_row(done->output, y), row_bytes);
}

/* The arena and the outputs hold garbage, so that no result can be left over. */
static dlq_context fresh_context(runner *r, const inference *job)
{
    const dlq_file *file = r->model.file;
    dlq_context context = r->context;
    for (int32_t i = 0; i < context.block_count; i++)
        memset(context.blocks[i], GARBAGE, context.block_bytes[i]);
    for (uint32_t i = file->input_count; job->arrays && i < file->input_count + file->output_count;
         i++)
        if (job->arrays[i]) memset(job->arrays[i], GARBAGE, array_bytes(r, i));
    context.yield = r->yield, context.user = r,
    context.most_passes = (int32_t)job->asked.most_passes;
    context.observe = job->flags & TRACE ? trace_step : job->flags & TIME ? time_step : NULL;
    context.helper = job->flags & TWO_CORES ? port_helper(r) : NULL;
    return context;
}

static dlq_status test_once(runner *r, uint32_t flags)
{
    const dlq_file *file = r->model.file;
    inference job = {.flags = flags | FRAME};
    job.asked.frame_bytes = (uint32_t)dlq_input(&r->model, file->image_input).size;
    r->job = &job;
    dlq_status status = allocate(r, &job);
    if (status == DLQ_OK) {
        const dlq_context context = fresh_context(r, &job);
        if (flags & TIME) port_start_clock(r);
        status = dlq_self_test_in(&r->model, &context, job.arrays, job.arrays + file->input_count);
        if (flags & TIME) port_lap(r);
    }
    release(r, &job);
    r->job = NULL;
    return status;
}

dlq_status runner_self_test(runner *r)
{
    if (r->status != DLQ_OK) return r->status;
    if (!r->is_tested && (r->tested = test_once(r, 0)) == DLQ_OK && port_helper(r))
        r->tested = test_once(r, TWO_CORES);
    r->is_tested = 1;
    return r->tested;
}

static int run_sample(runner *r, inference *job)
{
    const dlq_file *file = r->model.file;
    const run_request *asked = &job->asked;
    for (uint32_t i = 0; i < file->input_count; i++)
        if (!port_get(r, job->arrays[i], array_bytes(r, i))) return 0;
    port_confirm(r);

    const int has_frame = job->flags & FRAME && file->image_input >= 0;
    dlq_frame frame =
        dlq_frame_of(has_frame ? job->arrays[file->image_input] : NULL, asked->frame_bytes,
                     asked->width, asked->height, (dlq_pixel_format)asked->format);
    frame.crop = asked->crop;
    dlq_context context = fresh_context(r, job);
    int count = 0;
    if (job->flags & TIME) port_start_clock(r);
    const dlq_status status =
        asked->capacity
            ? dlq_detect(&r->model, &context, &frame, asked->min_score, job->boxes, job->landmarks,
                         asked->capacity, &count)
            : dlq_run(&r->model, &context, has_frame ? &frame : NULL,
                      (const float *const *)job->arrays, job->arrays + file->input_count);
    if (job->flags & TRACE) put_word(r, UINT32_MAX);
    put_word(r, status);
    if (job->flags & TIME) port_put(r, job->times, file->layer_count * sizeof *job->times);
    if (asked->capacity) {
        put_word(r, (uint32_t)count);
        port_put(r, job->boxes, (size_t)count * sizeof(dlq_box));
        port_put(r, job->landmarks,
                 (size_t)(count * dlq_describe(&r->model).landmark_count) * sizeof(dlq_point));
    }
    for (uint32_t i = file->input_count;
         !asked->capacity && i < file->input_count + file->output_count; i++)
        port_put(r, job->arrays[i], array_bytes(r, i));
    return 1;
}

static void run(runner *r, uint32_t flags)
{
    inference job = {.flags = flags};
    if (!port_get(r, &job.asked, sizeof job.asked)) return;
    r->job = &job;
    const dlq_status status = allocate(r, &job);
    put_word(r, status);
    for (uint32_t i = 0; status == DLQ_OK && i < job.asked.samples && run_sample(r, &job); i++)
        continue;
    release(r, &job);
    r->job = NULL;
}

static void put_heard(void *user, const dlq_heard *heard)
{
    runner *r = user;
    put_word(r, heard->status), put_word(r, (uint32_t)heard->detected);
    port_put(r, &heard->score, sizeof heard->score);
    port_put(r, heard->input, 4 * dlq_input(&r->model, 0).size);
}

static void hear(runner *r, uint32_t flags)
{
    const size_t bytes = dlq_describe(&r->model).listener_bytes;
    uint32_t count;
    if (!port_get(r, &count, sizeof count)) return;
    int16_t *pcm = malloc(2 * count + 1);
    if (!r->listener) r->listener = calloc(bytes + 1, 1);
    put_word(r, pcm && r->listener ? DLQ_OK : DLQ_ERROR_NO_MEMORY);
    if (pcm && r->listener && port_get(r, pcm, 2 * count)) {
        port_confirm(r);
        dlq_context context = fresh_context(r, &(inference){.flags = flags & TWO_CORES});
        dlq_listen(&(dlq_listener){&r->model, &context, r->listener, bytes, 0}, 1, pcm, count,
                   put_heard, r);
    }
    free(pcm);
}

/* Of the bytes in use, also where they are compiled in. */
static uint32_t checksum_of(const dlq_model *model)
{
    const dlq_file *file = model->file;
    return dlq_crc32(dlq_crc32(0, file, file->fast_at), model->fast, file->bytes - file->fast_at);
}

static void serve_model(runner *r, uint32_t kind, uint32_t flags)
{
    if (kind == RUN) {
        run(r, flags);
    } else if (kind == LISTEN) {
        hear(r, flags);
    } else if (kind == RESET) {
        dlq_reset(&r->model, &r->context);
        free(r->listener), r->listener = NULL;
    } else if (kind == SELF_TEST) {
        port_confirm(r);
        put_word(r, flags & TIME ? test_once(r, TIME) : runner_self_test(r));
    } else if (kind == SWAP_STATE) {
        port_put(r, r->context.state, r->context.state_bytes);
        port_get(r, r->context.state, r->context.state_bytes);
    } else if (kind == CHECKSUM) {
        put_word(r, checksum_of(&r->model));
    }
}

void runner_answer(runner *r)
{
    uint16_t header[2];
    uint32_t bytes;
    if (!port_get(r, header, sizeof header)) return;
    if (header[0] == LOAD && port_get(r, &bytes, sizeof bytes)) {
        runner_release(r);
        runner_adopt(r, port_load(r, bytes), header[1] & IN_BLOCKS);
    }
    if (header[0] <= LOAD) {
        greet(r);
        return;
    }
    put_word(r, r->status);
    if (r->status == DLQ_OK) serve_model(r, header[0], header[1]);
}
