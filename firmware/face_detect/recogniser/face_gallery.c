#include "face_gallery.h"

#include "dlq_model.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "dlq_model.h"

#define MAGIC 0x47716c64u /* "dlqG" */

const char *face_result_text(face_result result)
{
    switch (result) {
    case FACE_OK:
        return "ok";
    case FACE_ERROR_NAME:
        return "a name takes 1 to 63 bytes of UTF-8, with no control character or space around it";
    case FACE_ERROR_NAME_TAKEN:
        return "somebody else has that name";
    case FACE_ERROR_UNKNOWN:
        return "that person is not in the gallery";
    case FACE_ERROR_FULL:
        return "the gallery is full";
    case FACE_ERROR_EMBEDDING:
        return "the embedder gave only zeros, or values that are not finite";
    case FACE_ERROR_DAMAGED:
        return "the gallery is damaged, or is no gallery";
    case FACE_ERROR_VERSION:
        return "the gallery is from a newer version of dlq";
    case FACE_ERROR_EMBEDDER:
        return "the gallery was made with another embedder";
    case FACE_ERROR_STORAGE:
        return "the gallery's storage cannot be read or written";
    }
    return "unknown result";
}

/* The bytes of the character that starts here. 0 for bad UTF-8 and for a control character. */
static int character_bytes(const unsigned char *text)
{
    static const uint32_t lowest[] = {0, 0x20, 0xa0, 0x800, 0x10000};
    const int count = *text < 0x80 ? 1 : *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = count == 1 ? *text : *text & (0xffu >> count);
    for (int i = 1; i < count; i++) {
        if (text[i] >> 6 != 2) return 0;
        code = code << 6 | (text[i] & 63);
    }
    const int is_text = code != 0x7f && code >> 11 != 0xd800 >> 11 && code <= 0x10ffff;
    return is_text && code >= lowest[count] ? count : 0;
}

int face_is_name(const char *name)
{
    int length = 0, more = 1;
    while (name && length < FACE_NAME_BYTES && name[length] && more)
        length += more = character_bytes((const unsigned char *)name + length);
    return more && length && length < FACE_NAME_BYTES && *name != ' ' && name[length - 1] != ' ';
}

static float dot(const face_embedding *a, const face_embedding *b)
{
    float sum = 0;
    for (int i = 0; i < FACE_EMBEDDING_SIZE; i++) sum += a->values[i] * b->values[i];
    return sum;
}

static face_person *find(face_gallery *gallery, const char *name)
{
    for (uint32_t i = 0; name && i < gallery->header.count; i++)
        if (!strcmp(gallery->people[i].name, name)) return &gallery->people[i];
    return NULL;
}

static void set_name(face_person *person, const char *name)
{
    char padded[FACE_NAME_BYTES] = {0};
    memcpy(person->name, strcpy(padded, name), sizeof padded);
}

void face_gallery_clear(face_gallery *gallery)
{
    memset(gallery, 0, sizeof *gallery);
    gallery->header = (face_gallery_header){.magic = MAGIC,
                                            .version = FACE_GALLERY_VERSION,
                                            .embedder_id = FACE_EMBEDDER_ID,
                                            .embedding_size = FACE_EMBEDDING_SIZE,
                                            .embedder = FACE_EMBEDDER_NAME};
}

face_result face_enrol(face_gallery *gallery, const char *name, const face_embedding *embedding)
{
    const float length = sqrtf(dot(embedding, embedding));
    if (!face_is_name(name)) return FACE_ERROR_NAME;
    if (!dlq_is_within(length, FLT_MAX) || length == 0) return FACE_ERROR_EMBEDDING;
    face_person *person = find(gallery, name);
    if (!person) {
        if (gallery->header.count == FACE_GALLERY_CAPACITY) return FACE_ERROR_FULL;
        person = memset(&gallery->people[gallery->header.count++], 0, sizeof *person);
        set_name(person, name);
    }
    person->photos++;
    for (int i = 0; i < FACE_EMBEDDING_SIZE; i++)
        person->sum.values[i] += embedding->values[i] / length;
    return FACE_OK;
}

face_result face_rename(face_gallery *gallery, const char *name, const char *new_name)
{
    face_person *person = find(gallery, name), *other = find(gallery, new_name);
    if (!person) return FACE_ERROR_UNKNOWN;
    if (!face_is_name(new_name)) return FACE_ERROR_NAME;
    if (other && other != person) return FACE_ERROR_NAME_TAKEN;
    set_name(person, new_name);
    return FACE_OK;
}

face_result face_forget(face_gallery *gallery, const char *name)
{
    face_person *person = find(gallery, name);
    if (!person) return FACE_ERROR_UNKNOWN;
    face_person *last = &gallery->people[--gallery->header.count];
    memmove(person, person + 1, (size_t)(last - person) * sizeof *person);
    memset(last, 0, sizeof *last);
    return FACE_OK;
}

const face_person *face_match(const face_gallery *gallery, const face_embedding *embedding,
                              float min_similarity, float *similarity)
{
    const face_person *best = NULL;
    const float own = dot(embedding, embedding);
    *similarity = -1;
    for (const face_person *p = gallery->people; p < gallery->people + gallery->header.count; p++) {
        const float cosine = dot(embedding, &p->sum) / sqrtf(own * dot(&p->sum, &p->sum));
        if (dlq_is_within(cosine, 2) && cosine > *similarity) *similarity = cosine, best = p;
    }
    return *similarity >= min_similarity ? best : NULL;
}

static uint32_t checksum_of(const face_gallery *gallery)
{
    return dlq_crc32(0, &gallery->header.bytes,
                     gallery->header.bytes - offsetof(face_gallery_header, bytes));
}

static size_t bytes_for(uint32_t count)
{
    return sizeof(face_gallery_header) + count * sizeof(face_person);
}

size_t face_gallery_seal(face_gallery *gallery)
{
    face_gallery_header *header = &gallery->header;
    header->generation++, header->bytes = (uint32_t)bytes_for(header->count);
    header->checksum = checksum_of(gallery);
    return header->bytes;
}

face_result face_gallery_check(const face_gallery *gallery, size_t bytes)
{
    const face_gallery_header *header = &gallery->header;
    if (bytes < sizeof *header || header->magic != MAGIC || header->bytes < sizeof *header ||
        header->bytes > bytes || header->bytes > sizeof *gallery ||
        header->checksum != checksum_of(gallery))
        return FACE_ERROR_DAMAGED;
    if (header->version != FACE_GALLERY_VERSION) return FACE_ERROR_VERSION;
    if (header->embedder_id != FACE_EMBEDDER_ID || header->embedding_size != FACE_EMBEDDING_SIZE)
        return FACE_ERROR_EMBEDDER;
    if (header->count > FACE_GALLERY_CAPACITY || header->bytes != bytes_for(header->count))
        return FACE_ERROR_DAMAGED;
    for (uint32_t i = 0; i < header->count; i++)
        if (!face_is_name(gallery->people[i].name)) return FACE_ERROR_DAMAGED;
    return FACE_OK;
}
