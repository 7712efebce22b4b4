/* Publishes running computations in shared memory, for the view `progress`. */
#ifndef GRAPHRANK_EXECUTION_PROGRESS_H
#define GRAPHRANK_EXECUTION_PROGRESS_H

#include "execution/server.h"

/* Returns a slot that shows `algorithm` as run by the current role, or NULL if all slots are in use. */
ProgressSlot *acquire_progress_slot(const char *algorithm);
/* Frees `slot`, which may be NULL. */
void release_progress_slot(ProgressSlot *slot);

/* Returns true if the current role may see statistics about the computations of `role`. */
bool can_see_role_activity(Oid role);

#endif
