/* Where a grid lies on a map. Map positions are easting, northing and depth below the datum. */
#ifndef WS_MAP_FRAME_H
#define WS_MAP_FRAME_H

#include <math.h>
#include <stdbool.h>

typedef struct {
    bool is_given;    /* otherwise positions stay as they are */
    double origin[3]; /* the easting, northing and elevation of x = y = z = 0 */
    double azimuth;   /* of the x axis, in degrees clockwise from north; at 90, y is north */
} ws_map_frame;

static inline void ws_from_map(const ws_map_frame *map, double *xyz) {
    if (!map->is_given) return;
    double turn = (90 - map->azimuth) * M_PI / 180, east = xyz[0] - map->origin[0],
           north = xyz[1] - map->origin[1];
    xyz[0] = east * cos(turn) + north * sin(turn);
    xyz[1] = north * cos(turn) - east * sin(turn);
    xyz[2] += map->origin[2];
}

static inline void ws_onto_map(const ws_map_frame *map, double *xyz) {
    if (!map->is_given) return;
    double turn = (90 - map->azimuth) * M_PI / 180, x = xyz[0], y = xyz[1];
    xyz[0] = map->origin[0] + x * cos(turn) - y * sin(turn);
    xyz[1] = map->origin[1] + x * sin(turn) + y * cos(turn);
    xyz[2] -= map->origin[2];
}

#endif
