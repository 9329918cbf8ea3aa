#include "dlq_store.h"

int dlq_newest_slot(int (*is_whole)(void *user, int slot, uint32_t *generation), void *user)
{
    uint32_t first = 0, second = 0;
    const int has_first = is_whole(user, 0, &first), has_second = is_whole(user, 1, &second);
    return has_second && (!has_first || second > first) ? 1 : has_first ? 0 : -1;
}
