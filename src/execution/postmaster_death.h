#ifndef GRAPHRANK_EXECUTION_POSTMASTER_DEATH_H
#define GRAPHRANK_EXECUTION_POSTMASTER_DEATH_H

/*
 * From this call on, the postmaster's death terminates this process as pg_terminate_backend() does.
 * Idempotent. Does nothing in the postmaster and in single-user mode.
 */
void install_postmaster_death_handler(void);

#endif
