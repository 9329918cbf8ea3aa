/* The people that a recogniser knows. A gallery's memory is also its stored form. */
#ifndef FACE_GALLERY_H
#define FACE_GALLERY_H

#include <stddef.h>
#include <stdint.h>

#include "face_embedder.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Two faces are alike by the cosine of their embeddings, which is 1 for the same picture. */
#define FACE_MIN_SIMILARITY 0.58f

#define FACE_GALLERY_VERSION 1
#define FACE_GALLERY_BYTES 65536 /* no gallery takes more */
#define FACE_NAME_BYTES 64       /* of UTF-8, with the zero that ends it */

typedef struct {
    float values[FACE_EMBEDDING_SIZE];
} face_embedding;

typedef struct {
    char name[FACE_NAME_BYTES];
    uint32_t photos;
    face_embedding sum; /* of their embeddings, each scaled to a length of 1 */
} face_person;

/* Numbers are little-endian. Every version begins with the first five. */
typedef struct {
    uint32_t magic;
    uint32_t checksum; /* the CRC-32 of what follows it */
    uint32_t bytes;    /* this and `count` people */
    uint32_t version;
    uint32_t generation; /* rises each time it is sealed */
    uint32_t embedder_id, embedding_size, count;
    char embedder[32];
} face_gallery_header;

#define FACE_GALLERY_CAPACITY                                                                      \
    ((FACE_GALLERY_BYTES - sizeof(face_gallery_header)) / sizeof(face_person))

typedef struct {
    face_gallery_header header;
    face_person people[FACE_GALLERY_CAPACITY];
    /* So that a full gallery of another embedder can be read, and is not taken for damage. */
    uint8_t spare[FACE_GALLERY_BYTES + 4 - sizeof(face_gallery_header) -
                  FACE_GALLERY_CAPACITY * sizeof(face_person)];
} face_gallery;

typedef enum {
    FACE_OK = 0,
    FACE_ERROR_NAME,
    FACE_ERROR_NAME_TAKEN,
    FACE_ERROR_UNKNOWN,
    FACE_ERROR_FULL,
    FACE_ERROR_EMBEDDING,
    FACE_ERROR_DAMAGED,
    FACE_ERROR_VERSION,
    FACE_ERROR_EMBEDDER,
    FACE_ERROR_STORAGE
} face_result;

const char *face_result_text(face_result result);

int face_is_name(const char *name);

void face_gallery_clear(face_gallery *gallery);

/* Adds a person, or one more photo of one who is there. After an error nothing has changed. */
face_result face_enrol(face_gallery *gallery, const char *name, const face_embedding *embedding);
face_result face_rename(face_gallery *gallery, const char *name, const char *new_name);
face_result face_forget(face_gallery *gallery, const char *name);

/* The most similar person, or NULL for a stranger. `similarity` is -1 if there is nobody. */
const face_person *face_match(const face_gallery *gallery, const face_embedding *embedding,
                              float min_similarity, float *similarity);

/* Makes it ready to store, and returns how many of its bytes to store. */
size_t face_gallery_seal(face_gallery *gallery);

/* Whether the `bytes` that were read into it can be used. Use none that fails. */
face_result face_gallery_check(const face_gallery *gallery, size_t bytes);

#ifdef __cplusplus
}
#endif
#endif
