/*
 * A process that outlives the postmaster keeps shared memory attached, which blocks the restart.
 * PostgreSQL detects the death only in latch waits, so a computation or a semaphore wait would continue.
 * Turning the death into a termination request makes every interrupt check end the process: those in
 * graphrank's waits and loops, in the progress callback, and in the executor that runs an input.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/pmsignal.h"
#include "tcop/tcopprot.h"

#include "execution/postmaster_death.h"

/* Replaces PostgreSQL's handler of the parent-death signal, which only sets postmaster_possibly_dead. */
static void handle_parent_death(int signal_number) {
    postmaster_possibly_dead = true;
    if (getppid() != PostmasterPid)
        die(signal_number);
}

void install_postmaster_death_handler(void) {
    static bool is_installed;
    int signal_number = 0;
    if (is_installed || !IsUnderPostmaster)
        return;
    if (prctl(PR_GET_PDEATHSIG, &signal_number) != 0 || signal_number == 0)
        elog(ERROR, "could not get the parent-death signal");
    pqsignal(signal_number, handle_parent_death);
    is_installed = true;
    handle_parent_death(signal_number); /* the signal may have been delivered already */
}
