#include "dlq_model.h"

#define BIT(crc) ((crc) >> 1 ^ ((crc) & 1 ? 0xedb88320u : 0))
#define NIBBLE(n) BIT(BIT(BIT(BIT(n##u))))

uint32_t dlq_crc32(uint32_t crc, const void *bytes, size_t count)
{
    static const uint32_t nibbles[] = {NIBBLE(0),  NIBBLE(1),  NIBBLE(2),  NIBBLE(3),
                                       NIBBLE(4),  NIBBLE(5),  NIBBLE(6),  NIBBLE(7),
                                       NIBBLE(8),  NIBBLE(9),  NIBBLE(10), NIBBLE(11),
                                       NIBBLE(12), NIBBLE(13), NIBBLE(14), NIBBLE(15)};
    const uint8_t *next = bytes;
    for (crc = ~crc; count > 0; count--) {
        crc ^= *next++;
        crc = crc >> 4 ^ nibbles[crc & 15];
        crc = crc >> 4 ^ nibbles[crc & 15];
    }
    return ~crc;
}
