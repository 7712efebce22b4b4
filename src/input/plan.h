/* Plans the query that feeds an input's columns to the aggregate collect(). */
#ifndef GRAPHRANK_INPUT_PLAN_H
#define GRAPHRANK_INPUT_PLAN_H

#include "input/input.h"

/* Installs the planner hook that sets the worker count of the scans in an input. */
void install_worker_count_hook(void);

/* Sets the plan, estimated_rows and planned_worker_count of `input`, using at most `worker_limit` workers. */
void plan_input(Input *input, int worker_limit);

/* Sets the setting `name` to `value` until the current GUC nest level ends. */
void set_local_option(const char *name, int value);

#endif
