/* Pairs the traces of a file with the shots and receivers of a survey. */
#include "runtime/inversion/observed.h"

/* A receiver and its projection on an oblique line, along which even a regular grid has few ties. */
typedef struct {
    double key;
    int receiver;
} index_entry;

typedef struct {
    const ws_problem *problem;
    int dimensions;
    const size_t *first;
    const ws_trace_table *table;
    const ws_trace_row **matches;
    ws_point tolerance[2]; /* by ws_trace_end; infinite along an axis that the grid or the file lacks */
    index_entry *index;    /* laid out like `matches`, and sorted within each shot */
} matcher;

/* Headers round or truncate positions, so anything under one of their steps agrees. */
static void set_tolerances(matcher *m) {
    for (int end = 0; end < 2; end++) {
        ws_point steps = ws_point_at(m->table->resolution[end], m->dimensions);
        for (int axis = 0; axis < WS_AXES; axis++)
            m->tolerance[end].at[axis] =
                ws_axis_used(m->dimensions, axis)
                    ? fmax(0.999 * steps.at[axis], 0.01 * m->problem->scheme.grid.spacing[axis])
                    : INFINITY;
    }
}

/* In tolerances, so that points agree up to 1. */
static double distance(const matcher *m, ws_trace_end end, ws_point a, ws_point b) {
    double most = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        most = fmax(most, fabs(a.at[axis] - b.at[axis]) / m->tolerance[end].at[axis]);
    return most;
}

/* Files give a shot the position of its first source. */
static ws_point source_of(const matcher *m, int shot) {
    const ws_shot *planned = &m->problem->shots[shot];
    return planned->source_count ? planned->sources[0].point : (ws_point){{0}};
}

static ws_point position_of(const matcher *m, const ws_trace_row *row, ws_trace_end end) {
    return ws_point_at(row->at[end], m->dimensions);
}

static bool has_source(const matcher *m, int shot, const ws_trace_row *row) {
    return distance(m, WS_AT_SOURCE, source_of(m, shot), position_of(m, row, WS_AT_SOURCE)) <= 1;
}

static ws_path point_text(const matcher *m, ws_point point) {
    ws_path text = {""};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(m->dimensions, axis))
            text = ws_path_format("%s%s%c = %.10g", text.text, *text.text ? ", " : "",
                                  ws_axis_letter(m->dimensions, axis), point.at[axis]);
    return text;
}

static bool refuse_trace(const matcher *m, const ws_trace_row *row, ws_trace_end end, const char *complaint,
                         ws_error *error) {
    return ws_file_error(error, m->table->path,
                         "trace %zu has its %s at %s m, %s; give the script the survey of these data, as "
                         "read_survey does, or the map that places its grid",
                         row->place, end == WS_AT_SOURCE ? "source" : "receiver",
                         point_text(m, position_of(m, row, end)).text, complaint);
}

static double key_of(const matcher *m, ws_point point) {
    static const double direction[WS_AXES] = {1, 0.7548776662, 0.5698402910};
    double key = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (isfinite(m->tolerance[WS_AT_RECEIVER].at[axis])) key += direction[axis] * point.at[axis];
    return key;
}

static int by_key(const void *left, const void *right) {
    const index_entry *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->receiver - b->receiver;
}

static void build_index(const matcher *m) {
    for (int shot = 0; shot < m->problem->shot_count; shot++) {
        const ws_shot *planned = &m->problem->shots[shot];
        index_entry *index = m->index + m->first[shot];
        for (int k = 0; k < planned->receiver_count; k++)
            index[k] = (index_entry){key_of(m, planned->receivers[k]), k};
        qsort(index, (size_t)planned->receiver_count, sizeof *index, by_key);
    }
}

/* The shot's nearest receiver that agrees with the trace; of several as near, a free one. Or -1. */
static int find_receiver(const matcher *m, int shot, const ws_trace_row *row) {
    const ws_shot *planned = &m->problem->shots[shot];
    const index_entry *index = m->index + m->first[shot];
    ws_point point = position_of(m, row, WS_AT_RECEIVER);
    double key = key_of(m, point), window = key_of(m, m->tolerance[WS_AT_RECEIVER]), nearest = 1;
    int low = 0, found = -1;
    for (int high = planned->receiver_count; low < high;) {
        int middle = low + (high - low) / 2;
        if (index[middle].key < key - window)
            low = middle + 1;
        else
            high = middle;
    }
    for (int k = low; k < planned->receiver_count && index[k].key <= key + window; k++) {
        double apart = distance(m, WS_AT_RECEIVER, planned->receivers[index[k].receiver], point);
        if (apart < nearest ||
            (apart == nearest && (found < 0 || m->matches[m->first[shot] + (size_t)found]))) {
            nearest = apart;
            found = index[k].receiver;
        }
    }
    return found;
}

/* Gives the shot all of a record's traces, or none. */
static bool assign_record(const matcher *m, int shot, const ws_trace_row **rows, size_t count,
                          ws_error *error) {
    const ws_trace_row **slots = m->matches + m->first[shot];
    for (size_t k = 0; k < count; k++) {
        int receiver = find_receiver(m, shot, rows[k]);
        if (receiver >= 0 && !slots[receiver]) {
            slots[receiver] = rows[k];
            continue;
        }
        ws_path complaint =
            receiver < 0 ? ws_path_format("where shot %d has none", shot)
                         : ws_path_format("as trace %zu of the same source has", slots[receiver]->place);
        for (int r = 0; r < m->problem->shots[shot].receiver_count; r++)
            if (slots[r] && slots[r]->shot == rows[0]->shot) slots[r] = NULL;
        return refuse_trace(m, rows[k], WS_AT_RECEIVER, complaint.text, error);
    }
    return true;
}

/* Of several shots at one place, a record takes the first that it fills, or else the first that it fits. */
static bool match_record(const matcher *m, const ws_trace_row **rows, size_t count, ws_error *error) {
    bool tried = false;
    for (int exact = 1; exact >= 0; exact--)
        for (int shot = 0; shot < m->problem->shot_count; shot++) {
            if (((size_t)m->problem->shots[shot].receiver_count == count) != exact ||
                !has_source(m, shot, rows[0]))
                continue;
            if (assign_record(m, shot, rows, count, error)) return true;
            tried = true;
        }
    return tried ? false
                 : refuse_trace(m, rows[0], WS_AT_SOURCE, "where no shot has its first source", error);
}

static const ws_trace_row *any_match(const matcher *m, int shot) {
    for (size_t k = m->first[shot]; k < m->first[shot + 1]; k++)
        if (m->matches[k]) return m->matches[k];
    return NULL;
}

/* Where a shot has no traces, those of another shot at its place could as well be its own. */
static bool check_missing_shots(const matcher *m, ws_error *error) {
    for (int empty = 0; empty < m->problem->shot_count; empty++) {
        if (any_match(m, empty)) continue;
        for (int shot = 0; shot < m->problem->shot_count; shot++) {
            if (distance(m, WS_AT_SOURCE, source_of(m, shot), source_of(m, empty)) > 1) continue;
            const ws_trace_row *row = any_match(m, shot);
            if (row && find_receiver(m, empty, row) >= 0)
                return ws_file_error(
                    error, m->table->path,
                    "trace %zu could belong to shot %d or to shot %d, which fire at the same place; "
                    "take the one that has no data out of the survey",
                    row->place, shot, empty);
        }
    }
    return true;
}

static int by_record(const void *left, const void *right) {
    const ws_trace_row *a = *(const ws_trace_row *const *)left, *b = *(const ws_trace_row *const *)right;
    if (a->record != b->record) return a->record < b->record ? -1 : 1;
    return a->shot != b->shot ? a->shot - b->shot : (a > b) - (a < b);
}

static bool match_by_position(matcher *m, ws_error *error) {
    const ws_trace_table *table = m->table;
    ws_auto_arena arena = {0};
    const ws_trace_row **live = WS_NEW(&arena, const ws_trace_row *, table->count);
    m->index = WS_NEW(&arena, index_entry, m->first[m->problem->shot_count]);
    if (!live || !m->index) return ws_out_of_memory(error);
    size_t count = 0;
    for (size_t k = 0; k < table->count; k++)
        if (table->rows[k].weight > 0) live[count++] = &table->rows[k];
    build_index(m);
    qsort(live, count, sizeof(void *), by_record);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && live[end]->shot == live[start]->shot) end++;
        if (!match_record(m, live + start, end - start, error)) return false;
    }
    return check_missing_shots(m, error);
}

/* All that the file does say of a trace must agree with the place that its order gives it. */
static bool check_pair(const matcher *m, const ws_trace_row *row, int shot, int receiver, ws_error *error) {
    ws_point source = source_of(m, shot), at = m->problem->shots[shot].receivers[receiver];
    if (!has_source(m, shot, row))
        return refuse_trace(m, row, WS_AT_SOURCE, "but by its order it is elsewhere", error);
    if (distance(m, WS_AT_RECEIVER, at, position_of(m, row, WS_AT_RECEIVER)) > 1)
        return refuse_trace(m, row, WS_AT_RECEIVER, "but by its order it is elsewhere", error);
    double along = m->dimensions == 1 ? at.at[2] - source.at[2] : at.at[0] - source.at[0];
    double offset = hypot(along, at.at[1] - source.at[1]);
    /* A positive offset may be of a file that has no signs, and a cube has no direction for them. */
    if (row->offset < 0) offset = m->dimensions < 3 ? along : -offset;
    return row->offset == 0 || ws_trace_table_locates(m->table, WS_AT_RECEIVER) ||
           fabs(row->offset - offset) <= 1 ||
           ws_file_error(
               error, m->table->path,
               "trace %zu has an offset of %g m, but receiver %d of shot %d has %g m; the headers hold no "
               "receiver positions, so the traces must be in the survey's order",
               row->place, row->offset, receiver, shot, offset);
}

static bool check_shape(const matcher *m, ws_error *error) {
    const ws_trace_table *table = m->table;
    size_t wanted[] = {(size_t)m->problem->shot_count, 0}, total = m->first[wanted[0]],
           found[] = {0, table->samples};
    for (size_t shot = 0; shot < wanted[0]; shot++)
        if (m->first[shot + 1] - m->first[shot] > wanted[1]) wanted[1] = m->first[shot + 1] - m->first[shot];
    for (size_t k = 0; k < table->count; k++) found[0] += table->rows[k].shot >= 0;
    bool padded = table->values.rank == 3;
    return (padded ? memcmp(table->values.shape, wanted, sizeof wanted) == 0 : found[0] == total) ||
           ws_file_error(
               error, table->path,
               "it is %s, but the simulation records %s (shots and receivers), which is %zu traces; with "
               "no positions to match them by, both need the same shots and receivers",
               ws_shape_name(padded ? 3 : 2, padded ? table->values.shape : found).text,
               ws_shape_name(2, wanted).text, total);
}

static bool match_in_order(const matcher *m, ws_error *error) {
    const ws_trace_table *table = m->table;
    if (!check_shape(m, error)) return false;
    const ws_trace_row *row = table->rows;
    bool padded = table->values.rank == 3;
    for (int shot = 0, latest = 0; shot < m->problem->shot_count; shot++) {
        int count = m->problem->shots[shot].receiver_count;
        for (int receiver = 0; receiver < count; receiver++, row++) {
            while (!padded && row->shot < 0) row++;
            m->matches[m->first[shot] + (size_t)receiver] = row->weight > 0 ? row : NULL;
            if (row->weight == 0) continue;
            if (row->shot < latest)
                return ws_file_error(
                    error, table->path,
                    "trace %zu returns to record %d; the headers hold no positions to match it by, "
                    "so the traces must come shot after shot",
                    row->place, row->record);
            latest = row->shot;
            if (!check_pair(m, row, shot, receiver, error)) return false;
        }
        for (size_t k = (size_t)count; padded && k < table->values.shape[1]; k++, row++)
            if (row->weight > 0 && ws_trace_table_locates(table, WS_AT_RECEIVER))
                return refuse_trace(m, row, WS_AT_RECEIVER, "beyond the shot's receivers", error);
    }
    return true;
}

bool ws_match_traces(const ws_problem *problem, const size_t *first, const ws_trace_table *table,
                     const ws_trace_row **matches, ws_error *error) {
    matcher m = {problem, problem->equations->dimensions, first, table, .matches = matches};
    set_tolerances(&m);
    bool tells_shots =
        ws_trace_table_locates(table, WS_AT_SOURCE) || table->shot_count == problem->shot_count;
    if (!ws_trace_table_locates(table, WS_AT_RECEIVER) || !tells_shots) return match_in_order(&m, error);
    /* Headers can be too coarse to tell neighbours apart, and yet confirm the order. */
    ws_error ignored;
    return match_by_position(&m, error) || match_in_order(&m, &ignored);
}
