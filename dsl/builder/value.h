/* The keys of a simulation as a tree of values, and the checks that read them. Lua's tables and the
 * wavesmith_put calls both become such trees. */
#ifndef WS_BUILDER_VALUE_H
#define WS_BUILDER_VALUE_H

#include "codegen/support/arena.h"
#include "codegen/support/text.h"
#include "dsl/include/wavesmith.h"
#include "runtime/plan/problem.h"
#include "runtime/system/disk.h"

typedef struct wavesmith_table ws_value;

/* Owns values, and what is made of them. A zeroed one is empty. */
typedef struct {
    ws_arena arena;
    struct ws_owned_array *arrays;
    ws_place place;  /* of the values that are put next */
    ws_value *files; /* a list of the paths that have been read for it */
    ws_value *notes; /* a list of notes about those files, for the user */
} ws_tree;

/* A function's values at `count` points, each of `rank` numbers. */
typedef struct {
    const double *points;
    int rank;
    size_t count;
    double *values;
    bool in_time;       /* random numbers must depend on the time alone */
    bool allows_random; /* else a function that wants a random number fails, before it gets one */
    /* Set by the function. */
    bool used_random;
    size_t done;
    const char *not_a_number; /* what it gave at point `done`, such as "a string", if that is no number */
} ws_evaluation;

typedef struct ws_function {
    bool (*evaluate)(const struct ws_function *function, ws_evaluation *evaluation, ws_error *error);
    /* Takes a list, and adds to one. NULL if the function gives only numbers. */
    bool (*call)(const struct ws_function *function, const ws_value *arguments, ws_value *results,
                 ws_error *error);
    void *context;
    wavesmith_function *callback;
    int reference;                /* to the Lua function */
    uint64_t seed;                /* of the script's random numbers when it was given */
    char parameters[WS_AXES + 1]; /* the names of the first ones, where those are single letters */
    const char *name;             /* of a wavelet, for messages */
    ws_place place;
} ws_function;

typedef enum {
    WS_VALUE_MISSING,
    WS_VALUE_NUMBER,
    WS_VALUE_BOOLEAN,
    WS_VALUE_TEXT,
    WS_VALUE_TABLE, /* a list if its items have no keys */
    WS_VALUE_ARRAY, /* reads like nested lists */
    WS_VALUE_FUNCTION,
    WS_VALUE_EXPRESSION,
    WS_VALUE_WAVELET,
    WS_VALUE_OTHER /* which `text` describes */
} ws_value_kind;

struct wavesmith_table {
    ws_value_kind kind;
    bool is_integer; /* in Lua */
    bool from_lists; /* an array that was written as numbers, which have no precision of their own */
    int reference;   /* to the Lua value that it was made from, or 0 */
    const char *key;
    ws_place place;
    ws_tree *tree;
    double number; /* also a boolean or an expression */
    const char *text;
    ws_value **items;
    size_t count;
    ws_array *array;
    ws_function *function;
    const ws_wavelet *wavelet;
    struct ws_function_values *cached; /* a function's values on each grid so far */
};

void ws_free_tree(ws_tree *tree);
void ws_set_place(ws_tree *tree, const char *file, int line);
/* Once memory has run out, the tree's arena is `failed` and these give NULL. They accept a NULL table. */
ws_value *ws_new_table(ws_tree *tree);
/* Copies the value, with its text and its function. */
ws_value *ws_put_value(ws_value *table, const char *key, ws_value value);
/* These two free the array with the tree, unless it is borrowed. */
ws_array *ws_own_array(ws_tree *tree, ws_array values);
void ws_put_array(ws_value *table, const char *key, ws_array values);
/* Adds a value of another tree, which must outlive this one. */
void ws_share_value(ws_value *table, ws_value *value);
wavesmith_array ws_public_array(const ws_array *values);
/* Empty if it lacks data, a type or a rank. */
ws_array ws_callers_array(const wavesmith_array *array);

/* A value that is being read, with its name and place for messages. The first fault stays in `error`; from
 * then on, and for a value that is missing, every reader gives 0 or NULL. */
typedef struct {
    ws_error *error;
    ws_value *value;
    ws_value_kind kind;
    double number;
    const char *text;
    int depth;     /* of a part of an array */
    size_t offset; /* among such parts */
    bool required; /* so that a missing value is a fault */
    bool bare;     /* its name does not prefix those of its members */
    ws_place place;
    char name[128];
} ws_given;

#define WS_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The value may be NULL. */
ws_given ws_given_of(ws_value *value, const char *name, ws_error *error);
ws_given ws_at(ws_given table, const char *key);
/* The same, for a key that is required. */
ws_given ws_need(ws_given table, const char *key);
/* Of a list or a table, from 0. */
ws_given ws_item(ws_given list, size_t index);

static inline bool ws_is_ok(ws_given given) { return given.error->status == WS_OK; }
static inline bool ws_has(ws_given given) { return given.kind != WS_VALUE_MISSING; }
/* Whether it is a table with keys, and no list. */
bool ws_has_keys(ws_given given);
/* Whether both are the same text, or were made from one table. */
bool ws_same_value(ws_given a, ws_given b);
/* -1 if it is not among them. Lists of names end with NULL. */
int ws_find_name(const char *const *names, const char *name);
const char *const *ws_axis_names(int dimensions);
/* "x", "x, z" or "x, y, z". */
static inline const char *ws_axes_text(int dimensions) {
    return WS_NAMES("x", "x, z", "x, y, z")[dimensions - 1];
}

/* Zeroed. If memory has run out it is NULL, and the given's error says so. */
void *ws_allocate_for(ws_given given, ws_tree *owner, size_t count, size_t size);
#define WS_NEW_FOR(given, owner, type, count)                                                                \
    ((type *)ws_allocate_for(given, owner, (size_t)(count), sizeof(type)))

/* For messages. */
ws_number_text ws_show_number(double number);
/* Refuses the value. The message goes on from its name. */
void ws_reject(ws_given given, const char *format, ...) WS_PRINTF(2);
void ws_expected(ws_given given, const char *wanted);

typedef double ws_number_reader(ws_given given);
ws_number_reader ws_as_number, ws_as_positive, ws_as_not_negative, ws_as_count;
static inline double ws_read_or(ws_number_reader *read, ws_given given, double fallback) {
    return ws_has(given) ? read(given) : fallback;
}
int ws_as_integer(ws_given given, int least, int most);
bool ws_as_boolean(ws_given given);
const char *ws_as_text(ws_given given);
/* Its index among the words. */
int ws_as_word(ws_given given, const char *const *words);
/* True if it is a table with no keys but these. `noun` says what they are. */
bool ws_as_table(ws_given given, const char *const *keys, const char *noun);
/* Its length. */
size_t ws_as_list(ws_given given, const char *wanted);
/* A list of two numbers. */
bool ws_as_pair(ws_given given, const char *wanted, double pair[2]);
/* One number for each axis of the grid. A missing value leaves them as they are. */
void ws_as_vector(ws_given given, int dimensions, ws_number_reader *read, double values[WS_AXES]);
/* The same, or one number for all. */
void ws_per_axis(ws_given given, int dimensions, ws_number_reader *read, double values[WS_AXES]);
/* Borrowed from an array, or made from nested lists in `owner`. */
ws_array ws_as_array(ws_given given, ws_tree *owner);

#endif
