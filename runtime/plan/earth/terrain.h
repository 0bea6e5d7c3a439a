/* A grid whose rows follow the ground and a sea floor. It has one block of rows, or two that meet on the
 * floor, where both have a row. The rows of a column are evenly spaced within a block. */
#ifndef WS_TERRAIN_H
#define WS_TERRAIN_H

#include "runtime/plan/earth/earth.h"

struct ws_terrain {
    int blocks;
    int first_row[2], cells[2]; /* of each block */
    double *levels[3];          /* the z of the blocks' tops, and of the last one's bottom, in each column */
    int ground_level;           /* 0, or -1 without topography */
};

/* At a place in nodes along x and y. */
double ws_level_at(const ws_earth *earth, int level, double x, double y);
/* The z of a place in nodes and rows, and its block. */
double ws_depth_at(const ws_earth *earth, double x, double y, double row, int *block);

/* columns.c */
/* Makes the problem's model and initial values read the user's through the terrain. */
void ws_map_inputs(ws_earth *earth);

#endif
