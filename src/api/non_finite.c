/* Watching each call for a NaN or an infinity. */
#include "tensor/dtype.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* Whether any number has all bits of its exponent set. Adding one to such an exponent carries into the sign's
 * place, which tests all numbers in a word at once. */
GNAW_VECTORISED static bool has_full_exponent(const char *bytes, int64_t size, const GnawDtype *dtype) {
    int width = 8 * dtype->size, digits = -ilogb(dtype->epsilon);
    uint64_t lowest = 0, signs = 0, found = 0, word = 0;
    for (int at = 0; at < 64; at += width) {
        lowest |= UINT64_C(1) << (at + digits);
        signs |= UINT64_C(1) << (at + width - 1);
    }
    uint64_t exponents = signs - lowest;
    for (int64_t i = 0; i < size / 8; i++) {
        memcpy(&word, bytes + 8 * i, 8);
        found |= (word & exponents) + lowest;
    }
    uint64_t last = 0;
    memcpy(&last, bytes + size - size % 8, size % 8);
    return (found | ((last & exponents) + lowest)) & signs;
}

int gnaw_find_non_finite(const void *numbers, int64_t count, const GnawDtype *dtype) {
    enum { BLOCK = 1024 };
    int kinds = 0;
    bool has_any = has_full_exponent(numbers, count * dtype->size, dtype);
    for (int64_t start = 0; has_any && start < count; start += BLOCK) {
        double block[BLOCK];
        int64_t length = MIN(BLOCK, count - start);
        dtype->read((const char *)numbers + start * dtype->size, 1, length, block);
        for (int64_t i = 0; i < length; i++)
            kinds |= GNAW_NAN * (block[i] != block[i]) | GNAW_PLUS_INFINITY * (block[i] == INFINITY) |
                     GNAW_MINUS_INFINITY * (block[i] == -INFINITY);
    }
    return kinds;
}

bool gnaw_watch_see(GnawWatch *watch, GnawWatched what, int position, int kinds, bool is_first_call) {
    int news = 0;
    for (int kind = 0; kind < 3; kind++) {
        uint64_t *seen = &watch->seen[3 * what + kind], bit = (uint64_t)(kinds >> kind & 1) << position % 64;
        news |= (bit & ~*seen) ? 1 << kind : 0;
        *seen |= bit;
    }
    /* An infinity that is there from the start, as in a mask, is meant to be. */
    return is_first_call ? news & GNAW_NAN : news;
}
