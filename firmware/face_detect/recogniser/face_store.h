/* Keeps a gallery in flash, so that a power cut at any moment leaves the old one or the new one.
 * There are two slots of FACE_GALLERY_BYTES, and a save never touches the one that is in use. */
#ifndef FACE_STORE_H
#define FACE_STORE_H

#include "face_gallery.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    /* Yours to set. Each works from the start of slot 0 or 1, and returns whether it did. */
    int (*read)(void *user, int slot, void *bytes, size_t count);
    int (*replace)(void *user, int slot, const void *bytes, size_t count); /* erases all of it */
    void *user;

    int next_slot;
    face_result refusal; /* why what is stored may not be used, or written over */
} face_store;

/* Blank flash gives an empty gallery. So does an error, and then every save is refused too. */
face_result face_store_load(face_store *store, face_gallery *gallery);

face_result face_store_save(face_store *store, face_gallery *gallery);

/* Erases both slots, whatever they hold, and empties the gallery. */
face_result face_store_erase(face_store *store, face_gallery *gallery);

#ifdef __cplusplus
}
#endif
#endif
