#include "face_store.h"

#include "dlq_store.h"

static face_result read_slot(const face_store *store, int slot, face_gallery *gallery)
{
    if (!store->read(store->user, slot, gallery, FACE_GALLERY_BYTES)) return FACE_ERROR_STORAGE;
    return face_gallery_check(gallery, FACE_GALLERY_BYTES);
}

typedef struct {
    const face_store *store;
    face_gallery *gallery;
    uint32_t magic;
    int begun, has_failed;
} survey;

static int is_whole(void *user, int slot, uint32_t *generation)
{
    survey *seen = user;
    const face_result result = read_slot(seen->store, slot, seen->gallery);
    seen->has_failed |= result == FACE_ERROR_STORAGE;
    seen->begun += seen->gallery->header.magic == seen->magic;
    *generation = seen->gallery->header.generation;
    return result != FACE_ERROR_DAMAGED;
}

static face_result read_newest(face_store *store, face_gallery *gallery)
{
    face_gallery_clear(gallery);
    survey seen = {store, gallery, gallery->header.magic, 0, 0};
    const int newest = dlq_newest_slot(is_whole, &seen);
    if (seen.has_failed) return FACE_ERROR_STORAGE;
    store->next_slot = newest == 0;
    if (newest >= 0) return read_slot(store, newest, gallery);
    face_gallery_clear(gallery);
    return seen.begun == 2 ? FACE_ERROR_DAMAGED
                           : FACE_OK; /* one is a first save that was cut short */
}

face_result face_store_load(face_store *store, face_gallery *gallery)
{
    store->refusal = read_newest(store, gallery);
    if (store->refusal != FACE_OK) face_gallery_clear(gallery);
    return store->refusal;
}

/* Both slots get it, one after the other. So either can fail later, and nobody who was forgotten
 * stays behind. */
face_result face_store_save(face_store *store, face_gallery *gallery)
{
    if (store->refusal != FACE_OK) return store->refusal;
    for (int copy = 0; copy < 2; copy++, store->next_slot = !store->next_slot)
        if (!store->replace(store->user, store->next_slot, gallery, face_gallery_seal(gallery)))
            return FACE_ERROR_STORAGE;
    return FACE_OK;
}

face_result face_store_erase(face_store *store, face_gallery *gallery)
{
    /* The slot in use goes last, so that no older gallery can come back. */
    const int is_erased = store->replace(store->user, store->next_slot, gallery, 0) &&
                          store->replace(store->user, !store->next_slot, gallery, 0);
    const face_result loaded = face_store_load(store, gallery);
    return is_erased ? loaded : FACE_ERROR_STORAGE;
}
