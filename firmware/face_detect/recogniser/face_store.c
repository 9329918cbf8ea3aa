#include "face_store.h"

static face_result read_slot(const face_store *store, int slot, face_gallery *gallery)
{
    if (!store->read(store->user, slot, gallery, FACE_GALLERY_BYTES)) return FACE_ERROR_STORAGE;
    return face_gallery_check(gallery, FACE_GALLERY_BYTES);
}

static face_result read_newest(face_store *store, face_gallery *gallery)
{
    int newest = -1, begun = 0;
    uint32_t generation = 0;
    face_gallery_clear(gallery);
    const uint32_t magic = gallery->header.magic;
    for (int slot = 0; slot < 2; slot++) {
        const face_result result = read_slot(store, slot, gallery);
        if (result == FACE_ERROR_STORAGE) return result;
        begun += gallery->header.magic == magic;
        if (result != FACE_ERROR_DAMAGED && (newest < 0 || gallery->header.generation > generation))
            newest = slot, generation = gallery->header.generation;
    }
    store->next_slot = newest == 0;
    if (newest >= 0) return read_slot(store, newest, gallery);
    face_gallery_clear(gallery);
    return begun == 2 ? FACE_ERROR_DAMAGED : FACE_OK; /* one is a first save that was cut short */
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
