/* Reads the key `process`: a list of trace operators, each a table with its kind for a key. */
#include "dsl/api/operations/keys.h"

/* A time, { time =, speed = }, or a list of { offset, time }. */
static ws_mute_line read_line(ws_given given, ws_tree *owner) {
    if (!ws_has(given)) return (ws_mute_line){0};
    bool is_list = given.kind != WS_VALUE_NUMBER && !ws_has_keys(given);
    size_t count =
        is_list ? ws_as_list(given, "a time, { time =, speed = }, or a list of { offset, time }") : 2;
    double(*points)[2] = ws_allocate_for(given, owner, count, sizeof *points);
    if (count == 0) ws_reject(given, "is empty");
    if (!ws_is_ok(given)) return (ws_mute_line){0};
    for (size_t k = 0; is_list && k < count; k++)
        if (ws_as_pair(ws_item(given, k), "{ offset, time }", points[k]) && k &&
            points[k][0] <= points[k - 1][0])
            ws_reject(given, "must have offsets that rise");
    if (given.kind == WS_VALUE_NUMBER) {
        points[0][1] = ws_as_number(given);
        count = 1;
    } else if (!is_list && ws_as_table(given, WS_NAMES("time", "speed"), "key")) {
        points[0][1] = ws_as_number(ws_at(given, "time"));
        points[1][0] = ws_as_positive(ws_need(given, "speed"));
        points[1][1] = points[0][1] + 1;
    }
    return (ws_mute_line){(const double(*)[2])points, (int)count};
}

static void read_mute(ws_given given, ws_tree *owner, ws_trace_operator *o) {
    ws_as_table(given, WS_NAMES("nearer", "farther", "before", "after", "taper"), "key");
    o->numbers.nearer = ws_as_positive(ws_at(given, "nearer"));
    o->numbers.farther = ws_as_positive(ws_at(given, "farther"));
    o->numbers.taper = ws_read_or(ws_as_not_negative, ws_at(given, "taper"), -1);
    o->before = read_line(ws_at(given, "before"), owner);
    o->after = read_line(ws_at(given, "after"), owner);
    if (o->numbers.farther > 0 && o->numbers.farther <= o->numbers.nearer)
        ws_reject(given,
                  "leaves no offset: it takes out what is nearer than `nearer`, and farther than `farther`");
    if (o->before.count || o->after.count) return;
    if (o->numbers.nearer == 0 && o->numbers.farther == 0)
        ws_reject(given, "needs nearer, farther, before or after");
    if (o->numbers.taper >= 0) ws_reject(ws_at(given, "taper"), "is in time, so it needs before or after");
}

static void read_gain(ws_given given, ws_trace_operator *o) {
    ws_as_table(given, WS_NAMES("time", "offset"), "key");
    o->numbers.time_power = ws_as_not_negative(ws_at(given, "time"));
    o->numbers.offset_power = ws_as_not_negative(ws_at(given, "offset"));
    if (!ws_has(ws_at(given, "time")) && !ws_has(ws_at(given, "offset")))
        ws_reject(given, "needs a power of time or of offset, such as { time = 1 }");
    if (fmax(o->numbers.time_power, o->numbers.offset_power) > 4)
        ws_reject(given, "takes powers of at most 4");
}

static void read_point_to_line(ws_given given, ws_trace_operator *o) {
    ws_as_table(given, WS_NAMES("speed", "reflections", "delay"), "key");
    o->numbers.are_reflected = ws_as_boolean(ws_at(given, "reflections"));
    o->numbers.speed =
        ws_as_positive(o->numbers.are_reflected != 0 ? ws_need(given, "speed") : ws_at(given, "speed"));
    o->numbers.delay = ws_as_number(ws_at(given, "delay"));
    if (o->numbers.speed > 0 && o->numbers.are_reflected == 0 && ws_has(ws_at(given, "delay")))
        ws_reject(ws_at(given, "delay"), "has no effect on waves of one speed; leave it out");
}

static ws_trace_operator read_operator(ws_given given, ws_tree *owner) {
    /* From WS_MUTE on, in the order of the kinds. */
    const char *const *names = WS_NAMES("mute", "gain", "normalise", "point_to_line", WS_FILTER_KEYS);
    ws_trace_operator o = {.place = given.place};
    if (!ws_has_keys(given) || given.value->count != 1)
        ws_expected(given, "a trace operator, such as band_pass(3, 20) or normalise()");
    if (!ws_as_table(given, names, "operator")) return o;
    for (ws_operator_kind kind = WS_MUTE; kind <= WS_POINT_TO_LINE; kind++)
        if (ws_has(ws_at(given, names[kind - WS_MUTE]))) o.kind = kind;
    ws_given own = ws_item(given, 0);
    switch (o.kind) {
    case WS_BAND_PASS: o.numbers.band = ws_read_filter(given); break;
    case WS_MUTE: read_mute(own, owner, &o); break;
    case WS_GAIN: read_gain(own, &o); break;
    case WS_POINT_TO_LINE: read_point_to_line(own, &o); break;
    case WS_NORMALISE:
        if (!ws_as_boolean(own)) ws_expected(own, "true");
    }
    return o;
}

ws_process ws_read_process(ws_given given, ws_tree *owner) {
    enum { MOST_OPERATORS = 64 };
    if (ws_has_keys(given)) ws_reject(given, "is a list, also of one operator: { band_pass(3, 20) }");
    size_t count = ws_as_list(given, "a list of trace operators");
    if (count > MOST_OPERATORS) ws_reject(given, "may have at most %d operators", MOST_OPERATORS);
    ws_trace_operator *operators = WS_NEW_FOR(given, owner, ws_trace_operator, count);
    for (size_t k = 0; ws_is_ok(given) && k < count; k++)
        operators[k] = read_operator(ws_item(given, k), owner);
    return (ws_process){operators, ws_is_ok(given) ? (int)count : 0};
}
