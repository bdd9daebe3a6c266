/* How a case is run. docs/case-format.md describes each setting; one that is zero has its default. */
#pragma once

#include "graph/value.h"

typedef struct {
    const char *backend, *mode, *torch, *device, *default_dtype, *matmul_precision;
    bool grad, backward, inference, sdpa_in_order, flush_denormal;
    int64_t threads;
    GnawArg deterministic;                                    /* True, or "warn" */
    GnawArg options, config, flags, autocast, fp32_precision; /* dicts whose keys are dotted names */
    GnawArg imports, path, sdpa;                              /* lists of strings */
    GnawArg definitions; /* a list of Python statements, which define what the program's own script did */
} GnawSettings;

/* For code that treats all settings alike. */
typedef struct {
    const char *key;
    enum {
        GNAW_SETTING_TEXT,
        GNAW_SETTING_FLAG,
        GNAW_SETTING_COUNT,
        GNAW_SETTING_ARG,
        GNAW_SETTING_LIST,
        GNAW_SETTING_DICT
    } type;
    size_t offset;
    bool (*is_sound)(const GnawArg *item);
} GnawSetting;

/* Ends with a row that has no key. */
extern const GnawSetting gnaw_all_settings[];

/* A setting as an argument. None means that it has its default. */
GnawArg gnaw_settings_get(const GnawSettings *settings, const GnawSetting *setting);
void gnaw_settings_set(GnawSettings *settings, const GnawSetting *setting, GnawArg arg);

/* Reads and verifies a plain tree. Fails with GNAW_ERROR_INPUT. */
bool gnaw_settings_read(const GnawArg *plain, GnawSettings *settings, GError **error);
bool gnaw_settings_from_json(GnawArena *arena, const json_t *json, GnawSettings *settings, GError **error);
json_t *gnaw_settings_json(const GnawSettings *settings);

/* A backend's name, or "module:function". */
static inline const char *gnaw_settings_backend(const GnawSettings *settings) {
    return settings->backend ? settings->backend : "inductor";
}

/* Applies `overrides` to `settings`. Lists and dicts are merged. Changing the backend drops the old backend's
 * `mode` and `options`. */
void gnaw_settings_override(GnawArena *arena, GnawSettings *settings, const GnawSettings *overrides);

/* With this in its `config`, Inductor draws the random numbers that eager mode does. */
#define GNAW_EAGER_RANDOMNESS "torch._inductor.config.fallback_random"
