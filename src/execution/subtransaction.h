/* Runs a callback in an internal subtransaction. */
#ifndef GRAPHRANK_SUBTRANSACTION_H
#define GRAPHRANK_SUBTRANSACTION_H

/*
 * Calls `callback(argument)` in a subtransaction, in the caller's memory context. Commits the subtransaction
 * and returns NULL, or rolls it back and returns a copy of the error, which the caller may rethrow.
 */
[[nodiscard]] ErrorData *run_in_subtransaction(void (*callback)(void *), void *argument);

#endif
