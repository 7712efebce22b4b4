/* Library initialization. It may run in the postmaster, so it starts neither threads nor CUDA. */
#include "postgres.h"

#include "fmgr.h"

#include "execution/postmaster_death.h"
#include "execution/settings.h"
#include "input/plan.h"
#include "output/custom_scan.h"
#include "output/planner_support.h"

PG_MODULE_MAGIC;

void _PG_init(void); /* NOLINT(bugprone-reserved-identifier,readability-redundant-declaration) */

void _PG_init(void) {
    /* CUDA's default of 8 connections adds 50 ms to startup. With 2, copies still overlap kernels. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", false);
    install_postmaster_death_handler();
    define_settings();
    install_worker_count_hook();
    install_statistics_hook();
    install_scan_hook();
}
