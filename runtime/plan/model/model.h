/* The values that a plan's kernels run on, on their device: coefficients, the sources' weights, signals and
 * initial fields. */
#ifndef WS_MODEL_H
#define WS_MODEL_H

#include "runtime/plan/discretisation/discretisation.h"

typedef struct ws_model ws_model;

/* These materials fix the points' weights near contacts. With `keeps_materials` it holds those that it loads
 * on the device, for gradients. NULL on a fault. */
ws_model *ws_open_model(const ws_discretisation *d, ws_engine *engine, const ws_materials *materials,
                        bool keeps_materials, ws_error *error);
/* It may take the materials' arrays over, but leaves them readable until they are released. Unless it is
 * NULL, `is_admissible` says whether they certainly meet their conditions and are stable. */
bool ws_load_model(ws_model *model, ws_materials *materials, bool *is_admissible, ws_error *error);
/* Whether the last that were checked have other contacts than those that it was opened with. It knows that
 * only if the program has a contact map. */
bool ws_contacts_have_moved(const ws_model *model);
/* For other shots. Load the model again after it. */
bool ws_relist_sources(ws_model *model, ws_error *error);
/* Tells it whether what it has loaded was admissible after all. */
void ws_accept_model(ws_model *model, bool is_admissible);
ws_run_inputs ws_inputs_of(ws_model *model);
/* A new array on the host: what a source injects on whole steps, without a derivative that the equations
 * integrate again. */
bool ws_read_signal(ws_model *model, int shot, int source, ws_array *signal, ws_error *error);
bool ws_model_stable_from(ws_model *model, int shot, int *step, ws_error *error);
void ws_close_model(ws_model *model);

/* The transposes. Cotangents are float64. */

/* The coefficients that have adjoints, each on the whole box. */
size_t ws_coefficient_cotangent_count(const ws_model *model);
/* Where a shot's sources' weights lie among those of all shots, which end with the shot after the last. */
size_t ws_first_source_weight(const ws_model *model, int shot);
bool ws_weights_depend_on_unknowns(const ws_model *model);
/* From the coefficients on the device, where each model has an equal share of the array, and the sources'
 * weights on the host, to a new array on the device for each differentiated material. */
bool ws_transpose_model(ws_model *model, const ws_array *by_coefficients, const double *by_weights,
                        ws_array *by_materials, ws_error *error);
/* Adds to a shot's wavelets, (sources, samples) on the device, `weight` times what its signals, as (1, steps,
 * signals), pass back. */
void ws_transpose_signals(ws_model *model, int number, ws_view by_signals, ws_span steps, double weight,
                          const ws_array *by_wavelets);

#endif
