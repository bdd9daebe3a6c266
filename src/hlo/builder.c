#include "hlo/builder.h"

bool hlo_is_static_list(HloList sizes) {
    for (int i = 0; i < sizes.n; i++)
        if (!hlo_is_static(sizes.at[i]))
            return false;
    return true;
}

HloBuilder *hlo_builder_new(void) {
    HloBuilder *b = g_new(HloBuilder, 1);
    *b = (HloBuilder){
        .i1 = gnaw_dtype_find("bool"),
        .i32 = gnaw_dtype_find("int32"),
        .i64 = gnaw_dtype_find("int64"),
        .f32 = gnaw_dtype_find("float32"),
        .f64 = gnaw_dtype_find("float64"),
        .text = g_string_new(NULL),
        .prologue = g_string_new(NULL),
        .location = "",
        .sizes = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .asserted = g_hash_table_new(NULL, NULL),
        .formulas = g_ptr_array_new(),
        .memory = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 16),
        .line = g_string_new(NULL),
        .types = g_string_new(NULL),
    };
    return b;
}

void hlo_builder_free(HloBuilder *b) {
    g_string_free(b->text, TRUE);
    g_string_free(b->prologue, TRUE);
    g_string_free(b->line, TRUE);
    g_string_free(b->types, TRUE);
    g_hash_table_unref(b->sizes);
    g_hash_table_unref(b->asserted);
    g_ptr_array_unref(b->formulas);
    g_ptr_array_unref(b->memory);
    g_string_chunk_free(b->strings);
    g_free(b);
}

static void *own(HloBuilder *b, void *memory) {
    g_ptr_array_add(b->memory, memory);
    return memory;
}

void *hlo_alloc(HloBuilder *b, size_t size) {
    return own(b, g_malloc0(MAX(size, 1)));
}

const char *hlo_format(HloBuilder *b, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return own(b, text);
}

const char *hlo_quote(HloBuilder *b, const char *text) {
    GString *quoted = g_string_assign(b->line, "\"");
    for (; text && *text; text++)
        if (g_ascii_isprint(*text) && *text != '"' && *text != '\\')
            g_string_append_c(quoted, *text);
        else
            g_string_append_printf(quoted, "\\%02X", (unsigned char)*text);
    return g_string_chunk_insert(b->strings, g_string_append_c(quoted, '"')->str);
}

Hlo hlo_refuse(HloBuilder *b, const char *reason) {
    b->refusal = b->refusal ? b->refusal : reason;
    return NULL;
}

/* A module can hold a hundred thousand numbers, and printf would take most of the time to write it. */
static void append_integer(GString *text, int64_t number) {
    if (number / 10)
        append_integer(text, number / 10);
    else if (number < 0)
        g_string_append_c(text, '-');
    g_string_append_c(text, '0' + ABS(number % 10));
}

Hlo hlo_value(HloBuilder *b, const GnawDtype *dtype, HloList shape) {
    struct HloValue *value = hlo_alloc(b, sizeof *value);
    *value = (struct HloValue){.builder = b, .dtype = dtype, .shape = shape};
    GString *text = g_string_assign(b->line, "%");
    append_integer(text, b->n_values++);
    value->name = g_string_chunk_insert(b->strings, text->str);
    g_string_assign(text, "tensor<");
    for (int axis = 0; axis < shape.n; axis++) {
        if (hlo_is_static(shape.at[axis]))
            append_integer(text, shape.at[axis]);
        else
            g_string_append_c(text, '?');
        g_string_append_c(text, 'x');
    }
    g_string_append(text, gnaw_dtype_in_mlir(dtype));
    value->type = g_string_chunk_insert_const(b->strings, g_string_append_c(text, '>')->str);
    return value;
}

Hlo hlo_rename_sizes(Hlo x, HloList shape) {
    struct HloValue *renamed = own(x->builder, g_memdup2(x, sizeof *x));
    renamed->shape = shape;
    return renamed;
}

Hlo hlo_number(HloBuilder *b, const GnawDtype *dtype, HloSize numerator, HloSize denominator) {
    struct HloValue *number = hlo_alloc(b, sizeof *number);
    *number =
        (struct HloValue){.builder = b, .dtype = dtype, .numerator = numerator, .denominator = denominator};
    return number;
}

Hlo hlo_tuple(HloBuilder *b, const Hlo *items, int n) {
    struct HloValue *tuple = hlo_alloc(b, sizeof *tuple);
    *tuple = (struct HloValue){.builder = b, .items = hlo_alloc(b, n * sizeof(Hlo)), .n_items = n};
    for (int i = 0; items && i < n; i++)
        tuple->items[i] = items[i];
    return tuple;
}

static Hlo values_like(HloBuilder *b, const Hlo *like, int n) {
    Hlo tuple = hlo_tuple(b, NULL, n);
    for (int i = 0; i < n; i++)
        tuple->items[i] = hlo_value(b, like[i]->dtype, like[i]->shape);
    return tuple;
}

typedef enum { NAMES = 1, TYPES = 2 } Parts;

static void append_values(GString *text, const Hlo *values, int n, Parts parts) {
    for (int i = 0; i < n; i++) {
        g_string_append(text, i ? ", " : "");
        g_string_append(text, parts & NAMES ? values[i]->name : "");
        g_string_append(text, parts == (NAMES | TYPES) ? ": " : "");
        g_string_append(text, parts & TYPES ? values[i]->type : "");
    }
}

static void append_operands(HloBuilder *b, const Hlo *operands, int n) {
    append_values(b->text, operands, n, NAMES);
    g_string_append(b->types, b->types->len && n ? ", " : "");
    append_values(b->types, operands, n, TYPES);
}

static void append_list(GString *text, HloList list, bool as_array) {
    g_string_append(text, !as_array ? "" : list.n ? "array<i64: " : "array<i64");
    for (int i = 0; i < list.n; i++)
        append_integer(g_string_append(text, i ? ", " : ""), list.at[i]);
    g_string_append(text, as_array ? ">" : "");
}

static GString *start_line(HloBuilder *b) {
    for (int level = 0; level < b->depth + 2; level++)
        g_string_append(b->text, "  ");
    return b->text;
}

static void end_line(HloBuilder *b) {
    g_string_append_c(g_string_append(b->text, b->location), '\n');
}

static void append_op(HloBuilder *b, const Hlo *results, int n, const char *format, va_list arguments) {
    GString *text = start_line(b);
    append_values(text, results, n, NAMES);
    g_string_append(text, n ? " = " : "");
    /* An op in MLIR's generic form has its name in quotes. */
    bool generic = *format == '"';
    g_string_append(text, generic ? "\"stablehlo." : "stablehlo.");
    g_string_truncate(b->types, 0);
    for (format += generic; *format; format++) {
        if (*format != '%') {
            g_string_append_c(text, *format);
        } else if (*++format == 'v') {
            append_operands(b, &(Hlo){va_arg(arguments, Hlo)}, 1);
        } else if (*format == 'V') {
            const Hlo *operands = va_arg(arguments, const Hlo *);
            append_operands(b, operands, va_arg(arguments, int));
        } else if (*format == 'd') {
            append_integer(text, va_arg(arguments, int64_t));
        } else if (*format == 's') {
            g_string_append(text, va_arg(arguments, const char *));
        } else {
            append_list(text, va_arg(arguments, HloList), *format == 'a');
        }
    }
    g_string_append(text, " : ");
    if (b->types->len || generic)
        g_string_append(g_string_append(g_string_append_c(text, '('), b->types->str), ") -> ");
    append_values(g_string_append(text, n == 1 ? "" : "("), results, n, TYPES);
    g_string_append(text, n == 1 ? "" : ")");
    end_line(b);
}

Hlo hlo_op(HloBuilder *b, const GnawDtype *dtype, HloList shape, const char *format, ...) {
    Hlo result = hlo_value(b, dtype, shape);
    va_list arguments;
    va_start(arguments, format);
    append_op(b, &result, 1, format, arguments);
    va_end(arguments);
    return result;
}

Hlo hlo_op_like(HloBuilder *b, const Hlo *like, int n, const char *format, ...) {
    Hlo results = values_like(b, like, n);
    va_list arguments;
    va_start(arguments, format);
    append_op(b, results->items, n, format, arguments);
    va_end(arguments);
    return results;
}

HloRegion hlo_region_open(HloBuilder *b, const Hlo *like, int n) {
    HloRegion region = {b, b->text, values_like(b, like, n)->items};
    b->text = g_string_new("{\n");
    if (n) {
        append_values(g_string_append(start_line(b), "^bb0("), region.arguments, n, NAMES | TYPES);
        g_string_append(b->text, "):\n");
    }
    b->depth++;
    return region;
}

static void append_return(HloBuilder *b, const char *op, const Hlo *results, int n) {
    append_values(g_string_append(start_line(b), op), results, n, NAMES);
    append_values(g_string_append(b->text, n ? " : " : ""), results, n, TYPES);
    end_line(b);
}

const char *hlo_region_close(HloRegion region, const Hlo *results, int n) {
    HloBuilder *b = region.builder;
    append_return(b, "stablehlo.return ", results, n);
    b->depth--;
    char *text = g_string_free(g_string_append_c(start_line(b), '}'), FALSE);
    b->text = region.outer;
    return own(b, text);
}

char *hlo_function(HloBuilder *b, Hlo arguments, Hlo results) {
    append_return(b, "return ", results->items, results->n_items);
    GString *head = g_string_assign(b->line, "(");
    append_values(head, arguments->items, arguments->n_items, NAMES | TYPES);
    append_values(g_string_append(head, ") -> ("), results->items, results->n_items, TYPES);
    return g_strconcat(head->str, ") {\n", b->prologue->str, b->text->str, "  }\n", NULL);
}
