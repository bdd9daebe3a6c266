/* Short lists of integers, passed by value: shapes, axes, strides. */
#pragma once

#include "base/error.h"

/* A lowering may double the rank of a tensor and add two axes. */
enum { HLO_MAX_RANK = 15, HLO_LIST_SIZE = 2 * HLO_MAX_RANK + 2 };

typedef struct {
    int n;
    int64_t at[HLO_LIST_SIZE];
} HloList;

#define HLO_LIST(...) ((HloList){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define HLO_NONE ((HloList){0})

static inline void hlo_list_add(HloList *list, int64_t item) {
    g_assert(list->n < HLO_LIST_SIZE);
    list->at[list->n++] = item;
}

/* from, from + 1, ... to - 1 */
HloList hlo_list_range(int from, int to);
HloList hlo_list_repeat(int64_t item, int n);
HloList hlo_list_join(HloList first, HloList second);
HloList hlo_list_part(HloList list, int from, int to);
HloList hlo_list_with(HloList list, int position, int64_t item);

/* The items at these positions, and the items at all others. */
HloList hlo_list_pick(HloList list, HloList positions);
HloList hlo_list_drop(HloList list, HloList positions);

bool hlo_list_has(HloList list, int64_t item);
bool hlo_list_equal(HloList first, HloList second);
/* Whether every item is this one. */
bool hlo_list_is_all(HloList list, int64_t item);
