#include "hlo/list.h"

HloList hlo_list_range(int from, int to) {
    HloList list = HLO_NONE;
    for (int i = from; i < to; i++)
        hlo_list_add(&list, i);
    return list;
}

HloList hlo_list_repeat(int64_t item, int n) {
    HloList list = HLO_NONE;
    while (list.n < n)
        hlo_list_add(&list, item);
    return list;
}

HloList hlo_list_join(HloList first, HloList second) {
    for (int i = 0; i < second.n; i++)
        hlo_list_add(&first, second.at[i]);
    return first;
}

HloList hlo_list_part(HloList list, int from, int to) {
    return hlo_list_pick(list, hlo_list_range(from, to));
}

HloList hlo_list_with(HloList list, int position, int64_t item) {
    list.at[position] = item;
    return list;
}

HloList hlo_list_pick(HloList list, HloList positions) {
    for (int i = 0; i < positions.n; i++)
        positions.at[i] = list.at[positions.at[i]];
    return positions;
}

HloList hlo_list_drop(HloList list, HloList positions) {
    HloList rest = HLO_NONE;
    for (int i = 0; i < list.n; i++)
        if (!hlo_list_has(positions, i))
            hlo_list_add(&rest, list.at[i]);
    return rest;
}

bool hlo_list_has(HloList list, int64_t item) {
    for (int i = 0; i < list.n; i++)
        if (list.at[i] == item)
            return true;
    return false;
}

bool hlo_list_equal(HloList first, HloList second) {
    return first.n == second.n && memcmp(first.at, second.at, first.n * sizeof *first.at) == 0;
}

bool hlo_list_is_all(HloList list, int64_t item) {
    return hlo_list_equal(list, hlo_list_repeat(item, list.n));
}
