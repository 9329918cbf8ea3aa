/* Keeps a model in flash, so that a power cut at any moment leaves the old one or the new one.
 * There are two slots, and an update never touches the one that is in use. */
#ifndef DLQ_STORE_H
#define DLQ_STORE_H

#include "dlq_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An area of flash. The first three return whether they did it. dlq_partition.h has one. */
typedef struct dlq_flash {
    int (*read)(struct dlq_flash *self, size_t at, void *bytes, size_t count);
    int (*write)(struct dlq_flash *self, size_t at, const void *bytes, size_t count);
    int (*erase)(struct dlq_flash *self, size_t at, size_t count); /* whole sectors of 4 KB */
    /* Ends that slot's mapping, and makes a new one unless `count` is 0. Failure is NULL. */
    const void *(*map)(struct dlq_flash *self, int slot, size_t at, size_t count);
    size_t bytes;
} dlq_flash;

typedef struct {
    dlq_flash *flash;
    /* Yours to set, on a workbench: a model may then fail its self-test, and one that is too large
     * for a slot takes both, which a power cut can leave empty. */
    int is_for_trials;
    const char *error; /* a sentence, after any status but DLQ_OK */

    int slot_in_use, slot_in_work; /* or -1 */
    uint32_t generation;
    size_t bytes_in_use, expected, written, erased;
} dlq_store;

/* Opens the newest model that is whole. Call it first, also on blank flash, where it gives
 * DLQ_ERROR_MODEL. */
dlq_status dlq_store_open(dlq_store *store, dlq_flash *flash, dlq_model *model);

/* An update: begin with the file's size, write it in pieces of any length, and finish. */
dlq_status dlq_store_begin(dlq_store *store, size_t bytes);
dlq_status dlq_store_write(dlq_store *store, const void *bytes, size_t count);

/* Checks the new file and runs its self-test, for which it allocates an arena. Only then does that
 * become the stored model, and `*model`. After an error both stay as they were. */
dlq_status dlq_store_finish(dlq_store *store, dlq_model *model);

/* Of two slots, the whole one with the highest generation, or -1. The face gallery uses it too. */
int dlq_newest_slot(int (*is_whole)(void *user, int slot, uint32_t *generation), void *user);

#ifdef __cplusplus
}
#endif
#endif
