/* Every allocation of the matrix3d API. */
#include <string.h>

#include "../port/dlq_port_memory.h"
#include "dlq_matrix_memory.h"

#ifdef DLQ_HAVE_MAC16
enum { TAIL_BYTES = DLQ_READ_AHEAD };
#else
enum { TAIL_BYTES = 0 };
#endif

enum { LARGEST_BLOCK = 1 << 30, Q16_ALIGNMENT = 16 };

void *dl_lib_calloc(int count, int size, int align)
{
    if (count < 0 || size < 0 || align < 0 || align > LARGEST_BLOCK ||
        (size && count > LARGEST_BLOCK / size)) {
        dlq_refuse("an allocation is negative, or larger than 1 GB");
        return NULL;
    }
    size_t bytes = (size_t)count * (size_t)size, step = align ? (size_t)align : 1;
    uint8_t *base = dlq_port_alloc(sizeof base + step - 1 + bytes + TAIL_BYTES);
    if (!dlq_require(base, "out of memory")) return NULL;
    uint8_t *block = base + sizeof base;
    block += (step - (uintptr_t)block % step) % step;
    memcpy(block - sizeof base, &base, sizeof base);
    return memset(block, 0, bytes);
}

void dl_lib_free(void *block)
{
    void *base;
    if (!block) return;
    memcpy(&base, (uint8_t *)block - sizeof base, sizeof base);
    dlq_port_free(base);
}

void *dlq_scratch(int32_t count, int32_t size)
{
    void *block = dl_lib_calloc(count, size, 0);
    return dlq_check_writes(block) ? block : (dl_lib_free(block), NULL);
}

void *dlq_new_matrix(dlq_view *view)
{
    int w = view->w, h = view->h, c = view->c, n = view->n;
    bool is_q16 = view->type == DLQ_Q16;
    if (!(view->count = dlq_item_count(n, w, h, c))) return NULL;
    void *item = view->item = dl_lib_calloc(view->count, view->type, is_q16 ? Q16_ALIGNMENT : 0);
    bool is_usable = item && (!is_q16 || dlq_check_writes(item));
    void *matrix = is_usable ? dl_lib_calloc(1, sizeof(dl_matrix3dq_t), 0) : NULL; /* the largest */
    if (!matrix)
        dl_lib_free(item);
    else if (is_q16)
        *(dl_matrix3dq_t *)matrix = (dl_matrix3dq_t){w, h, c, n, w * c, view->exponent, item};
    else if (view->type == DLQ_U8)
        *(dl_matrix3du_t *)matrix = (dl_matrix3du_t){w, h, c, n, w * c, item};
    else
        *(dl_matrix3d_t *)matrix = (dl_matrix3d_t){w, h, c, n, w * c, item};
    return matrix;
}

void dlq_free_matrix(void *matrix, dlq_item_type type)
{
    if (!matrix) return;
    if (type == DLQ_Q16)
        dl_lib_free(((dl_matrix3dq_t *)matrix)->item);
    else if (type == DLQ_U8)
        dl_lib_free(((dl_matrix3du_t *)matrix)->item);
    else
        dl_lib_free(((dl_matrix3d_t *)matrix)->item);
    dl_lib_free(matrix);
}

dl_matrix3d_t *dl_matrix3d_alloc(int n, int w, int h, int c)
{
    return dlq_new_matrix(&(dlq_view){w, h, c, n, .type = DLQ_F32});
}

dl_matrix3du_t *dl_matrix3du_alloc(int n, int w, int h, int c)
{
    return dlq_new_matrix(&(dlq_view){w, h, c, n, .type = DLQ_U8});
}

dl_matrix3dq_t *dl_matrix3dq_alloc(int n, int w, int h, int c, int exponent)
{
    return dlq_new_matrix(&(dlq_view){w, h, c, n, .exponent = exponent, .type = DLQ_Q16});
}

void dl_matrix3d_free(dl_matrix3d_t *m) { dlq_free_matrix(m, DLQ_F32); }

void dl_matrix3du_free(dl_matrix3du_t *m) { dlq_free_matrix(m, DLQ_U8); }

void dl_matrix3dq_free(dl_matrix3dq_t *m) { dlq_free_matrix(m, DLQ_Q16); }
