#include "tensor/pickle.h"

/* A row of the table of opcodes gives only the fields that it needs. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

typedef GnawPickleValue Value;

typedef struct {
    GPtrArray *values, *stack, *memo;
    GArray *marks; /* of guint: heights of the stack */
} Machine;

/* An opcode's operand: an integer, and the bytes that follow if it is their count. */
typedef struct {
    int64_t number;
    const char *bytes;
} Operand;

typedef enum { PLAIN, SIGNED, COUNT } OperandKind;

enum { TO_MARK = -1 };

typedef struct Opcode {
    bool (*run)(Machine *machine, const struct Opcode *opcode, Operand operand);
    int width; /* of the operand's integer */
    OperandKind operand;
    int n; /* how many values it takes from the stack, or the integer that it pushes */
} Opcode;

static Value *push_new(Machine *machine, Value value) {
    Value *made = g_memdup2(&value, sizeof value);
    g_ptr_array_add(machine->values, made);
    g_ptr_array_add(machine->stack, made);
    return made;
}

/* The values above the last mark. */
static guint height(const Machine *machine) {
    guint n = machine->marks->len;
    return machine->stack->len - (n ? g_array_index(machine->marks, guint, n - 1) : 0);
}

static Value *top(const Machine *machine) {
    return height(machine) ? machine->stack->pdata[machine->stack->len - 1] : NULL;
}

static Value *pop(Machine *machine) {
    return height(machine) ? g_ptr_array_steal_index(machine->stack, machine->stack->len - 1) : NULL;
}

/* NULL if the stack does not hold them. */
static GPtrArray *pop_many(Machine *machine, int n) {
    guint count = n == TO_MARK ? height(machine) : (guint)n;
    if (n == TO_MARK ? machine->marks->len == 0 : count > height(machine))
        return NULL;
    if (n == TO_MARK)
        g_array_set_size(machine->marks, machine->marks->len - 1);
    GPtrArray *values = g_ptr_array_new();
    for (guint i = machine->stack->len - count; i < machine->stack->len; i++)
        g_ptr_array_add(values, machine->stack->pdata[i]);
    g_ptr_array_set_size(machine->stack, (int)(machine->stack->len - count));
    return values;
}

#define OPCODE(name)                                                                                         \
    static bool name(G_GNUC_UNUSED Machine *machine, G_GNUC_UNUSED const Opcode *opcode,                     \
                     G_GNUC_UNUSED Operand operand)

OPCODE(skip) {
    return true;
}

OPCODE(mark) {
    return g_array_append_val(machine->marks, machine->stack->len);
}

OPCODE(drop) {
    g_autoptr(GPtrArray) values = pop_many(machine, opcode->n);
    return values;
}

OPCODE(make_none) {
    return push_new(machine, (Value){.kind = GNAW_PICKLE_NONE});
}

OPCODE(make_float) {
    Value value = {.kind = GNAW_PICKLE_FLOAT};
    uint64_t bits = GUINT64_SWAP_LE_BE((uint64_t)operand.number);
    memcpy(&value.real, &bits, sizeof bits);
    return push_new(machine, value);
}

OPCODE(make_bytes) {
    return push_new(machine,
                    (Value){.kind = GNAW_PICKLE_BYTES, .bytes = operand.bytes, .size = operand.number});
}

OPCODE(make_int) {
    return push_new(machine, (Value){.kind = GNAW_PICKLE_INT, .number = operand.number + opcode->n});
}

static int64_t little_endian(const char *bytes, int64_t width, bool is_signed) {
    uint64_t bits = is_signed && width > 0 && bytes[width - 1] & 0x80 ? UINT64_MAX : 0;
    while (width-- > 0)
        bits = bits << 8 | (uint8_t)bytes[width];
    return (int64_t)bits;
}

OPCODE(make_long) {
    if (operand.number > 8)
        return make_bytes(machine, opcode, operand);
    return make_int(machine, opcode, (Operand){.number = little_endian(operand.bytes, operand.number, true)});
}

OPCODE(make_text) {
    return push_new(machine, (Value){.kind = GNAW_PICKLE_TEXT,
                                     .bytes = operand.bytes,
                                     .size = operand.number,
                                     .text = g_utf8_make_valid(operand.bytes, operand.number)});
}

OPCODE(make_global) {
    Value *name = pop(machine), *module = pop(machine);
    /* Shares the name's text, so that a pickle cannot use up memory by repeating a long name. */
    return name && module &&
           push_new(machine, (Value){.kind = GNAW_PICKLE_GLOBAL, .of = module, .text = name->text});
}

OPCODE(make_sequence) {
    GPtrArray *items = pop_many(machine, opcode->n);
    return items && push_new(machine, (Value){.kind = GNAW_PICKLE_SEQUENCE, .items = items});
}

OPCODE(make_set) {
    GPtrArray *items = pop_many(machine, opcode->n);
    return items && push_new(machine, (Value){.kind = GNAW_PICKLE_SET, .items = items});
}

OPCODE(make_dict) {
    return push_new(machine, (Value){.kind = GNAW_PICKLE_DICT});
}

OPCODE(make_call) {
    g_autoptr(GPtrArray) parts = pop_many(machine, opcode->n);
    return parts &&
           push_new(machine,
                    (Value){.kind = GNAW_PICKLE_CALL, .of = parts->pdata[0], .args = parts->pdata[1]});
}

OPCODE(make_persistent) {
    Value *id = pop(machine);
    return id && push_new(machine, (Value){.kind = GNAW_PICKLE_PERSISTENT, .of = id});
}

static bool extend(GPtrArray **array, GPtrArray *more) {
    *array = *array ? *array : g_ptr_array_new();
    g_ptr_array_extend(*array, more, NULL, NULL);
    return true;
}

OPCODE(add_items) {
    g_autoptr(GPtrArray) items = pop_many(machine, opcode->n);
    return items && top(machine) && extend(&top(machine)->items, items);
}

OPCODE(add_pairs) {
    g_autoptr(GPtrArray) pairs = pop_many(machine, opcode->n);
    return pairs && pairs->len % 2 == 0 && top(machine) && extend(&top(machine)->pairs, pairs);
}

OPCODE(set_state) {
    Value *state = pop(machine);
    if (top(machine))
        top(machine)->state = state;
    return top(machine);
}

/* Picklers assign memo indices in order, so the memo can be an array. */
OPCODE(remember) {
    uint64_t index = opcode->width ? (uint64_t)operand.number : machine->memo->len;
    if (!top(machine) || index > machine->memo->len + 1)
        return false;
    g_ptr_array_set_size(machine->memo, (int)MAX(machine->memo->len, index + 1));
    machine->memo->pdata[index] = top(machine);
    return true;
}

OPCODE(recall) {
    Value *value = operand.number < machine->memo->len ? machine->memo->pdata[operand.number] : NULL;
    if (value)
        g_ptr_array_add(machine->stack, value);
    return value;
}

enum { STOP = '.', GLOBAL = 'c' };

static const Opcode opcodes[256] = {
    [0x80] = {skip, 1},                    /* PROTO */
    [0x95] = {skip, 8},                    /* FRAME */
    ['('] = {mark},                        /* MARK */
    ['0'] = {drop, .n = 1},                /* POP */
    ['1'] = {drop, .n = TO_MARK},          /* POP_MARK */
    ['N'] = {make_none},                   /* NONE */
    ['G'] = {make_float, 8},               /* BINFLOAT */
    ['C'] = {make_bytes, 1, COUNT},        /* SHORT_BINBYTES */
    ['B'] = {make_bytes, 4, COUNT},        /* BINBYTES */
    [0x8e] = {make_bytes, 8, COUNT},       /* BINBYTES8 */
    [0x96] = {make_bytes, 8, COUNT},       /* BYTEARRAY8 */
    [0x88] = {make_int, .n = 1},           /* NEWTRUE */
    [0x89] = {make_int},                   /* NEWFALSE */
    ['K'] = {make_int, 1},                 /* BININT1 */
    ['M'] = {make_int, 2},                 /* BININT2 */
    ['J'] = {make_int, 4, SIGNED},         /* BININT */
    [0x8a] = {make_long, 1, COUNT},        /* LONG1 */
    [0x8b] = {make_long, 4, COUNT},        /* LONG4 */
    ['U'] = {make_text, 1, COUNT},         /* SHORT_BINSTRING */
    ['T'] = {make_text, 4, COUNT},         /* BINSTRING */
    [0x8c] = {make_text, 1, COUNT},        /* SHORT_BINUNICODE */
    ['X'] = {make_text, 4, COUNT},         /* BINUNICODE */
    [0x8d] = {make_text, 8, COUNT},        /* BINUNICODE8 */
    [GLOBAL] = {make_global},              /* its two lines are pushed first */
    [0x93] = {make_global},                /* STACK_GLOBAL */
    [')'] = {make_sequence},               /* EMPTY_TUPLE */
    [']'] = {make_sequence},               /* EMPTY_LIST */
    [0x8f] = {make_set},                   /* EMPTY_SET */
    [0x85] = {make_sequence, .n = 1},      /* TUPLE1 */
    [0x86] = {make_sequence, .n = 2},      /* TUPLE2 */
    [0x87] = {make_sequence, .n = 3},      /* TUPLE3 */
    ['t'] = {make_sequence, .n = TO_MARK}, /* TUPLE */
    ['l'] = {make_sequence, .n = TO_MARK}, /* LIST */
    [0x91] = {make_set, .n = TO_MARK},     /* FROZENSET */
    ['}'] = {make_dict},                   /* EMPTY_DICT */
    ['R'] = {make_call, .n = 2},           /* REDUCE */
    [0x81] = {make_call, .n = 2},          /* NEWOBJ */
    [0x92] = {make_call, .n = 3},          /* NEWOBJ_EX */
    ['Q'] = {make_persistent},             /* BINPERSID */
    ['a'] = {add_items, .n = 1},           /* APPEND */
    ['e'] = {add_items, .n = TO_MARK},     /* APPENDS */
    [0x90] = {add_items, .n = TO_MARK},    /* ADDITEMS */
    ['s'] = {add_pairs, .n = 2},           /* SETITEM */
    ['u'] = {add_pairs, .n = TO_MARK},     /* SETITEMS */
    ['b'] = {set_state},                   /* BUILD */
    ['q'] = {remember, 1},                 /* BINPUT */
    ['r'] = {remember, 4},                 /* LONG_BINPUT */
    [0x94] = {remember},                   /* MEMOIZE */
    ['h'] = {recall, 1},                   /* BINGET */
    ['j'] = {recall, 4},                   /* LONG_BINGET */
};

static bool take_operand(const Opcode *opcode, const char **at, const char *end, Operand *operand) {
    if (end - *at < opcode->width)
        return false;
    *operand = (Operand){little_endian(*at, opcode->width, opcode->operand == SIGNED), *at + opcode->width};
    int64_t count = opcode->operand == COUNT ? operand->number : 0;
    if (count < 0 || count > end - operand->bytes)
        return false;
    *at = operand->bytes + count;
    return true;
}

static bool push_lines(Machine *machine, const char **at, const char *end) {
    for (int line = 0; line < 2; line++) {
        const char *newline = memchr(*at, '\n', end - *at);
        if (!newline)
            return false;
        make_text(machine, NULL, (Operand){newline - *at, *at});
        *at = newline + 1;
    }
    return true;
}

static bool run(Machine *machine, const char *data, size_t size, GnawPickle *pickle, GError **error) {
    const char *at = data;
    for (int step = 0; step < GNAW_PICKLE_MAX_STEPS; step++) {
        size_t place = at - data;
        if (place == size)
            return gnaw_bad_input(error, "the pickle is truncated");
        uint8_t code = *at++;
        const Opcode *opcode = &opcodes[code];
        if (code == STOP && top(machine)) {
            pickle->root = top(machine);
            pickle->size = place + 1;
            return true;
        }
        if (!opcode->run)
            return gnaw_bad_input(error, "the pickle has the unexpected opcode 0x%02x at byte %zu", code,
                                  place);
        Operand operand;
        if (!take_operand(opcode, &at, data + size, &operand) ||
            (code == GLOBAL && !push_lines(machine, &at, data + size)))
            return gnaw_bad_input(error, "the pickle is truncated");
        if (!opcode->run(machine, opcode, operand))
            return gnaw_bad_input(error, "the pickle is damaged at byte %zu", place);
    }
    return gnaw_bad_input(error, "the pickle is over the limit of %d opcodes", GNAW_PICKLE_MAX_STEPS);
}

static void free_value(gpointer data) {
    Value *value = data;
    if (value->kind == GNAW_PICKLE_TEXT)
        g_free(value->text);
    g_clear_pointer(&value->items, g_ptr_array_unref);
    g_clear_pointer(&value->pairs, g_ptr_array_unref);
    g_free(value);
}

GnawPickle *gnaw_pickle_parse(const void *data, size_t size, GError **error) {
    g_autoptr(GnawPickle) pickle = g_new0(GnawPickle, 1);
    pickle->values = g_ptr_array_new_with_free_func(free_value);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_autoptr(GPtrArray) memo = g_ptr_array_new();
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(guint));
    Machine machine = {pickle->values, stack, memo, marks};
    return run(&machine, data, size, pickle, error) ? g_steal_pointer(&pickle) : NULL;
}

void gnaw_pickle_free(GnawPickle *pickle) {
    g_ptr_array_unref(pickle->values);
    g_free(pickle);
}

const Value *gnaw_pickle_item(const Value *value, guint index) {
    static const Value nothing;
    return index < gnaw_pickle_length(value) ? value->items->pdata[index] : &nothing;
}

guint gnaw_pickle_length(const Value *value) {
    return value && value->items ? value->items->len : 0;
}

const char *gnaw_pickle_text(const Value *value) {
    return value && value->text ? value->text : "";
}
