/* A slot is a seal and then the file. The seal is erased first and written last. */
#include "dlq_store.h"

enum { MAGIC = 0x73716c64 /* "dlqs" */, SECTOR = 0x1000, PAGE = 0x10000 };

typedef struct {
    uint32_t magic, generation, bytes, checksum;
} seal;

static uint32_t checksum_of(const seal *s) { return dlq_crc32(0, s, offsetof(seal, checksum)); }

/* Flash is mapped in pages, which the slots had better not share. */
static size_t slot_bytes(const dlq_store *store)
{
    const size_t half = store->flash->bytes / 2;
    return half - half % (half < PAGE ? SECTOR : PAGE);
}

static size_t start_of(const dlq_store *store, int slot)
{
    return (size_t)slot * slot_bytes(store);
}

static dlq_status fail(dlq_store *store, dlq_status status, const char *error)
{
    store->slot_in_work = -1, store->error = error;
    return status;
}

static int read_seal(const dlq_store *store, int slot, seal *s)
{
    const size_t start = start_of(store, slot);
    return slot_bytes(store) && store->flash->read(store->flash, start, s, sizeof *s) &&
           s->magic == MAGIC && s->checksum == checksum_of(s) &&
           s->bytes <= store->flash->bytes - start - sizeof *s;
}

static int is_sealed(void *store, int slot, uint32_t *generation)
{
    seal s;
    return read_seal(store, slot, &s) && (*generation = s.generation, 1);
}

static dlq_status open_slot(dlq_store *store, int slot, size_t bytes, dlq_model *model)
{
    const void *file =
        store->flash->map(store->flash, slot, start_of(store, slot) + sizeof(seal), bytes);
    const dlq_status status = dlq_open(model, file, bytes);
    if (status == DLQ_OK) return status;
    store->flash->map(store->flash, slot, 0, 0);
    return fail(store, DLQ_ERROR_MODEL,
                file ? model->error : "the chip cannot map that much flash");
}

dlq_status dlq_store_open(dlq_store *store, dlq_flash *flash, dlq_model *model)
{
    if (!store || !model) return DLQ_ERROR_ARGUMENT;
    *store = (dlq_store){.flash = flash, .slot_in_use = -1, .slot_in_work = -1};
    model->file = NULL;
    store->error = flash ? "no model is stored" : "there is no partition for models";
    const int newest = flash ? dlq_newest_slot(is_sealed, store) : -1;
    for (int turn = 0; newest >= 0 && turn < 2; turn++) {
        seal s;
        if (!read_seal(store, newest ^ turn, &s)) continue;
        if (!turn) store->generation = s.generation;
        if (open_slot(store, newest ^ turn, s.bytes, model) != DLQ_OK) continue;
        store->slot_in_use = newest ^ turn, store->bytes_in_use = s.bytes, store->error = NULL;
        return DLQ_OK;
    }
    model->error = store->error;
    return DLQ_ERROR_MODEL;
}

dlq_status dlq_store_begin(dlq_store *store, size_t bytes)
{
    if (!store) return DLQ_ERROR_ARGUMENT;
    dlq_flash *flash = store->flash;
    if (!flash || !slot_bytes(store))
        return fail(store, DLQ_ERROR_MODEL, "there is no partition for models");
    const size_t room = slot_bytes(store) - sizeof(seal);
    const int takes_both = bytes > room || store->bytes_in_use > room;
    if (bytes > flash->bytes - sizeof(seal) || (takes_both && !store->is_for_trials))
        return fail(store, DLQ_ERROR_MODEL,
                    "the file is too large for the partition, which holds two");
    if (takes_both) {
        for (int slot = 0; slot < 2; slot++) flash->map(flash, slot, 0, 0);
        store->slot_in_use = -1, store->bytes_in_use = 0;
        if (!flash->erase(flash, start_of(store, 1), SECTOR))
            return fail(store, DLQ_ERROR_MODEL, "the flash cannot be erased");
    }
    store->slot_in_work = store->slot_in_use == 0;
    store->expected = bytes, store->written = store->erased = 0, store->error = NULL;
    flash->map(flash, store->slot_in_work, 0, 0);
    return DLQ_OK;
}

/* It erases as it goes, so that no call takes long. */
dlq_status dlq_store_write(dlq_store *store, const void *bytes, size_t count)
{
    if (!store || (count && !bytes)) return DLQ_ERROR_ARGUMENT;
    if (store->slot_in_work < 0)
        return fail(store, DLQ_ERROR_MODEL, store->error ? store->error : "no update has begun");
    if (count > store->expected - store->written)
        return fail(store, DLQ_ERROR_MODEL, "the file is longer than was said");
    dlq_flash *flash = store->flash;
    const size_t start = start_of(store, store->slot_in_work), at = sizeof(seal) + store->written;
    while (store->erased < at + count) {
        const size_t step = sizeof(seal) + store->expected - store->erased >= PAGE ? PAGE : SECTOR;
        if (!flash->erase(flash, start + store->erased, step))
            return fail(store, DLQ_ERROR_MODEL, "the flash cannot be erased");
        store->erased += step;
    }
    if (count && !flash->write(flash, start + at, bytes, count))
        return fail(store, DLQ_ERROR_MODEL, "the flash cannot be written");
    store->written += count;
    return DLQ_OK;
}

static dlq_status test(const dlq_model *model)
{
    dlq_context context;
    dlq_status status = dlq_arena_alloc(&context, model);
    if (status == DLQ_OK) status = dlq_self_test_with(model, &context);
    dlq_arena_free(&context);
    return status;
}

dlq_status dlq_store_finish(dlq_store *store, dlq_model *model)
{
    dlq_status status = model ? dlq_store_write(store, NULL, 0) : DLQ_ERROR_ARGUMENT;
    if (status != DLQ_OK) return status;
    if (!store->written || store->written < store->expected)
        return fail(store, DLQ_ERROR_MODEL, "the file is cut short");
    const int slot = store->slot_in_work;
    dlq_model arrived;
    if ((status = open_slot(store, slot, store->written, &arrived)) != DLQ_OK) return status;
    if (!store->is_for_trials && (status = test(&arrived)) != DLQ_OK)
        return fail(store, status, dlq_status_text(status));

    seal s = {MAGIC, store->generation + 1, (uint32_t)store->written, 0};
    s.checksum = checksum_of(&s);
    if (!store->flash->write(store->flash, start_of(store, slot), &s, sizeof s))
        return fail(store, DLQ_ERROR_MODEL, "the flash cannot be written");
    store->generation++, store->slot_in_use = slot, store->slot_in_work = -1;
    store->bytes_in_use = store->written, *model = arrived;
    return DLQ_OK;
}
