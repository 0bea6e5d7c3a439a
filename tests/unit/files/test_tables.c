#include "runtime/io/io.h"
#include "runtime/system/text/words.h"
#include "tests/unit/files/scratch.h"

static void expect_clean_points(const char *path, const ws_positions_options *options) {
    static const double expected[3][2] = {{1000, 40.5}, {1250.25, -2}, {0.5, 300}};
    ws_positions points;
    ws_error error;
    assert_done(ws_read_positions(path, 2, options, &points, &error), error);
    assert_int_equal(points.count, 3);
    assert_int_equal(points.group_count, 1);
    for (int k = 0; k < 3; k++) {
        assert_near(points.points[k].at[0], expected[k][0], 1e-12);
        assert_near(points.points[k].at[2], expected[k][1], 1e-12);
    }
    ws_positions_free(&points);
}

static void tables_as_people_save_them_give_the_same_points(void **state) {
    (void)state;
    static const char *const forms[] = {
        "1000 40.5\n1250.25 -2\n0.5 300",
        "\xef\xbb\xbfx,z\r\n1000,40.5\r\n1250.25,-2\r\n0.5,300\r\n",
        "1000\t40.5\r1250.25\t-2\r.5\t300.\r",
        "Survey 2024\n\nX  Z\n--- ---\n1000 40.5\n\n1250.25 -2  # moved\n% spare\n0.5 300\n",
        "Line 7\n1000 40.5\n1250.25 -2\n0.5 300\n",
        "sep=;\nReceivers;;\n;;\nx;z;\n1000;40,5;\n1250,25;-2;\n;;\n0,5;300;\n",
        "1000 40,5\n1250,25 -2\n0,5 300\n",
        "1000, 40.5\n1250.25, -2\n0.5, 300\n",
        "1.0D+03 4.05d1\n1.25025E3 -2.0D+00\n5D-1 +3e2\n",
        "Depth (m),Name,Easting (m)\n40.5,\"A, north\",1000\n-2,B,1250.25\n300,C,0.5\n",
        "x (km) z (m)\n1 40.5\n1.25025 -2\n0.0005 300\n",
        "x,z\nkm,m\n1,40.5\n1.25025,-2\n0.0005,300\n",
        "# z x\n40.5 1000\n-2 1250.25\n300 0.5\n",
        ",x,y,z\n0,1000,0,40.5\n1,1250.25,0,-2\n2,0.5,0,300\n",
        "R1 1000 40.5\nR2 1250.25 -2\nR3 0.5 300\n",
        "\"1,000\",\"40.5\"\n\"1,250.25\",\"\u22122\"\n\"0.5\",\"300\"\n",
        "1.000;40,5\n1.250,25;-2\n0,5;300\n",
        "x y\n1000 40.5\nx y\n1250.25 -2\n0.5 300\n",
        "3 \n1000 0 40.5 0 10 1 0 1\n1250.25 \t 0 \t -2 0 10 1 0 1\n0.5 0 300 0 10 1 0 1\n",
        "1000 40.5 by the road\n1250.25 -2\n0.5 300 moved 3 m\n",
        "R1,1000,40.5,moved\nR2,1250.25,-2,\nR3,0.5,300,\n",
        "name x z remark\nR1 1000 40.5\nR2 1250.25 -2 wet\nR3 0.5 300\n",
        "station,x,z\n#1,1000,40.5\n#2,1250.25,-2\n#R9,7,7\nREF,0.5,300\n",
        "#1 1000 40.5\n#2 1250.25 -2\n#3 0.5 300\n",
        "1000,40.5\n#1100,7\n1250.25,-2\n0.5,300\n",
        "# z,x\n40.5 1000\n-2 1250.25\n300 0.5\n",
        "# Columns: depth, distance\n# made by hand\n40.5 1000\n-2 1250.25\n300 0.5\n",
        "z,x\nfloat,float\n40.5,1000\n-2,1250.25\n300,0.5\n",
        "Where,How deep\nx,z\n1000,40.5\n1250.25,-2\n0.5,300\n",
        "# x z\n# km mm\n1 40500\n1.25025 -2000\n0.0005 300000\n",
        "x (kilometres),Depth (cm below sea level)\n1,4050\n1.25025,-200\n0.0005,30000\n",
        "x in km;z_m\n1;40,5\n1,25025;-2\n0,0005;300\n",
        "x\uff08km\uff09,z [\xb5m]\n1,40.5e6\n1.25025,-2e6\n0.0005,3e8\n",
        "x;z\n1 000;40,5\n1\u00a0250,25;-2\n0,5;300\n",
        "Exported by,Ann\nRows,3\n\nname,x,z\n\"two\nlines\",1000,40.5\n5\" pipe,1250.25,-2\nC,0.5,300\n",
        "1000 40.5 moved 3 km\n1250.25 -2\n0.5 300\n",
        "Receiver positions\n1000 40.5\n1250.25 -2\n0.5 300\n",
        "A line of 12 km\n\n1000 40.5\n1250.25 -2\n0.5 300\n",
    };
    for (size_t k = 0; k < sizeof forms / sizeof *forms; k++)
        expect_clean_points(text_file("t.CSV", forms[k]), NULL);

    char wide[128] = "\xff\xfe";
    for (size_t k = 0; forms[0][k]; k++) wide[2 + 2 * k] = forms[0][k];
    expect_clean_points(file_of("wide.txt", wide, 2 + 2 * strlen(forms[0])), NULL);
}

static void columns_are_chosen_by_name_or_number(void **state) {
    (void)state;
    text_file("t.csv", "a,B,c\n81,7,2000\n-4,8,2500.5\n600,9,1\n");
    expect_clean_points("t.csv",
                        &(ws_positions_options){.axes = {{.name = "C"}, {0}, {.number = 1}}, .scale = 0.5});
    ws_positions points;
    ws_error error;
    assert_refused(
        ws_read_positions("t.csv", 2, &(ws_positions_options){.axes = {{.name = "d"}}}, &points, &error),
        error, "no column is headed d");
    assert_refused(
        ws_read_positions("t.csv", 2, &(ws_positions_options){.axes = {{.number = 4}}}, &points, &error),
        error, "no column 4");
}

static void a_shot_column_groups_rows_in_order_of_appearance(void **state) {
    (void)state;
    const char *const forms[] = {"Shot,x\n9,1\n2,3\n9.0,2\n", "shot_id x\nnorth 1\neast 3\nnorth 2\n"};
    for (int form = 0; form < 2; form++) {
        ws_positions points;
        ws_error error;
        assert_done(ws_read_positions(text_file("t.txt", forms[form]), 1, NULL, &points, &error), error);

        assert_int_equal(points.group_count, 2);
        assert_memory_equal(points.starts, ((int[]){0, 2, 3}), 3 * sizeof(int));
        for (int k = 0; k < 3; k++) assert_near(points.points[k].at[WS_FAST], k + 1, 0);
        ws_positions_free(&points);
    }
}

static void doubtful_tables_are_refused_with_the_line_and_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1 2\n3\n5 6\n", "t.txt:2: '3' has 1 columns"},
        {"1O0 2\n3 4\n5 6\n", "t.txt:1: '1O0' in column 1 is not a number"},
        {"x z\nabc 2\n3 4\n5 6\n", "t.txt:2: 'abc'"},
        {"x,z\n1,\n3,4\n5,6\n", "t.txt:2: column 2 is empty"},
        {"x,z\n1,2\n#N/A,4\n5,6\n", "t.txt:3: '#N/A'"},
        {"x,z\n1,2\n3,4\n5,5,6\n", "decimals need points"},
        {"1,234\t5\n2,500\t6\n", "'1,234' is ambiguous"},
        {"1,5;2\n2.5;3\n", "decimal comma"},
        {"3\n1 2\n3 4\n", "count of rows as 3, but 2 follow"},
        {"1 2 3\n4 5 6\n", "cannot tell which column holds x"},
        {"x y z\n1 2 3\n4 5 6\n", "differ in y"},
        {"x elevation\n1 2\n", "z points down"},
        {"src_x rec_x z\n1 2 3\n", "several columns could hold x"},
        {"1 nan\n", "not a finite number"},
        {"x z\n# nothing yet\n", "no rows"},
        {"", "empty"},
        {"R1 100\nR2 110 20\nR3 120 20\n", "t.txt:1: 'R1 100' has 2 columns"},
        {"x,z\nn/a,n/a\n1,2\n", "t.txt:2: 'n/a'"},
        {"x,z\n1,2\n#WERT!,4\n5,6\n", "t.txt:3: '#WERT!'"},
        {"x;z\n800;20\n1.000;20\n1.200;20\n", "'1.000' is ambiguous"},
        {"800\t20\n1.125\t20\n", "'1.125' is ambiguous"},
        {"Geophone,Offset\n1,100\n2,200\n", "no column is headed z"},
        {"Kanal Abstand\n1 100\n2 200\n", "no column is headed x"},
        {"station,x,z\nA,100,20\nB,200,30\nTotal,300,50\n", "t.txt:4: 'Total' looks like a summary"},
        {"# no. place\n1 100\n2 200\n", "cannot tell which column"},
        {"x,z,name\n1,2,A\n1,2,Total\n", "summary"},
        {"x_fathoms,z\n1,2\n", "is not known"},
        {"x (rods),z\n1,2\n", "'x (rods)', is not known"},
        {"x (1000 ft),z\n1,2\n", "is not known"},
        {"x,depth (ms)\n1,2\n", "is not known"},
        {"x,z\nkm,rods\n1,2\n", "'z rods', is not known"},
        {"x,z\nrods,rods\n1,2\n", "'rods' in column 1 is not a number or a known unit"},
        {"# all positions are in km\n1 2\n", "t.txt:1: this line speaks of 'km'"},
        {"# first the depth and then x\n1 2\n", "cannot tell which column"},
        {"1 2 km\n3 4 km\n", "t.txt:1: '1 2 km' has a unit after a number"},
        {"1 km 2 m\n3 km 4 m\n", "unit"},
        {"x,z,unit\n1,2,km\n", "t.txt:2: this line speaks of 'km'"},
        {"0,1\n100,20\n200,20\n", "pandas"},
    };
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        ws_positions points;
        ws_error error;
        assert_refused(ws_read_positions(text_file("t.txt", cases[k][0]), 2, NULL, &points, &error), error,
                       cases[k][1]);
    }
}

static void rows_are_counted_and_feet_are_exact(void **state) {
    (void)state;
    ws_table_summary summary;
    ws_positions points;
    ws_error error;
    text_file("t.csv", "Line 7\nx (ftUS),depth (ft MD)\n3937,1000\n# 5,6\n\n0,0\n");
    assert_done(ws_read_positions("t.csv", 2, &(ws_positions_options){.summary = &summary}, &points, &error),
                error);
    assert_true(summary.rows == 2 && summary.skipped == 2);
    assert_near(points.points[0].at[0], 1200, 1e-9);
    assert_near(points.points[0].at[2], 304.8, 1e-9);
    ws_positions_free(&points);
}

static void traces_go_by_their_headings(void **state) {
    (void)state;
    static const char *const forms[] = {
        "0 0\n0.002 1.5\n0.004 -1\n",
        "time (milliseconds),w\n0,0\n2,1.5\n4,-1\n",
        "amplitude;t;remark\n-;us;\n0;0;start\n1,5;2000;\n-1;4000;\n",
        ",time_ms,amplitude\n0,0,0\n1,2,1.5\n2,4,-1\n",
        "# t,w\n# ms,Pa\n0 0\n2 1.5\n4 -1\n",
        ",w\n0,0\n1,1.5\n2,-1\n", /* from here on with no times */
        ",0\n0,0.0\n1,1.5\n2,-1.0\n",
        "source time function\n0\n1.5\n-1\n",
        "0\n1.5\n-1\n",
    };
    ws_trace trace;
    ws_error error;
    for (size_t k = 0; k < sizeof forms / sizeof *forms; k++) {
        assert_done(ws_read_trace(text_file("w.csv", forms[k]), NULL, &trace, &error), error);
        assert_int_equal(trace.samples.shape[0], 3);
        assert_memory_equal(trace.samples.data, ((double[]){0, 1.5, -1}), 3 * sizeof(double));
        assert_near(trace.interval, k < 5 ? 0.002 : 0, 1e-15);
        ws_array_free(&trace.samples);
    }
    char column[200] = "0\n0.5\n";
    for (size_t at = 6; at < 126; at += 4) memcpy(column + at, "0.0\n", 5);
    assert_done(ws_read_trace(text_file("w.csv", column), NULL, &trace, &error), error);
    assert_true(trace.samples.shape[0] == 31 && ws_array_get(&trace.samples, 0) == 0.5);
    ws_array_free(&trace.samples);
    static const char *const cases[][2] = {{"0\n0.0\n1.5\n-1.0\n", "pandas"},
                                           {"t (ticks),w\n0,0\n1,1\n", "is not known"},
                                           {"# the times are in ms\n0 0\n2 1\n", "speaks of 'ms'"},
                                           {"t,a,b\n0,0,1\n1,1,2\n", "2 columns of values"},
                                           {"w\n0.5\n\"\"\n1\n", "w.csv:3: column 1 is empty"},
                                           {"amplitude\nmissing\n0.5\n1\n", "w.csv:2:"},
                                           {"0.5\n#N/A\n1\n", "w.csv:2: '#N/A'"}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++)
        assert_refused(ws_read_trace(text_file("w.csv", cases[k][0]), NULL, &trace, &error), error,
                       cases[k][1]);
}

static void a_model_headed_with_another_unit_needs_a_scale(void **state) {
    (void)state;
    ws_grid grid = {.size = {1, 1, 2}, .spacing = {1, 1, 1}};
    ws_array values;
    ws_error error;
    text_file("m.csv", "vp (km/s),rock\n1.5,water\n2.25,sand\n");
    assert_refused(ws_read_onto_grid("m.csv", NULL, 1, &grid, &values, &error), error, "not in SI units");
    assert_done(ws_read_onto_grid("m.csv", &(ws_read_options){.scale = 1000}, 1, &grid, &values, &error),
                error);
    assert_memory_equal(values.data, ((double[]){1500, 2250}), 2 * sizeof(double));
    ws_array_free(&values);
}

static void numbers_are_rounded_as_strtod_rounds_them(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int k = 0; k < 20000; k++) {
        double exact = ldexp(rand_r(&seed) - RAND_MAX / 2.0, rand_r(&seed) % 200 - 130), value;
        ws_path text = ws_path_format("%.*g", 1 + k % 18, exact);
        assert_true(ws_parse_number(ws_str_of(text.text), '.', &value));
        assert_near(value, strtod(text.text, NULL), 0);
    }
    static const char *const others[] = {"", "-", ".", "1e", "e5", "1.2.3", "0x10", "12,34", "1 2", "nano"};
    for (size_t k = 0; k < sizeof others / sizeof *others; k++)
        assert_false(ws_parse_number(ws_str_of(others[k]), '.', &(double){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_as_people_save_them_give_the_same_points),
        cmocka_unit_test(columns_are_chosen_by_name_or_number),
        cmocka_unit_test(a_shot_column_groups_rows_in_order_of_appearance),
        cmocka_unit_test(doubtful_tables_are_refused_with_the_line_and_the_cause),
        cmocka_unit_test(rows_are_counted_and_feet_are_exact),
        cmocka_unit_test(traces_go_by_their_headings),
        cmocka_unit_test(a_model_headed_with_another_unit_needs_a_scale),
        cmocka_unit_test(numbers_are_rounded_as_strtod_rounds_them),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
