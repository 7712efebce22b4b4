/*
 * Selects a call's device, as a state machine. Each transition ends the compute job and starts another.
 *
 *     UNDECIDED    -> GPU           the estimated or actual edge count reaches the call's GPU threshold
 *                  -> CPU           otherwise
 *                  -> SPECULATIVE   the same under auto, if the GPU might still be faster
 *     GPU          -> CPU, SPECULATIVE   the estimate was far too high
 *                  -> STREAMING     the build exceeded the GPU's memory, and the algorithm can stream
 *                  -> CPU           the GPU failed, under auto
 *     SPECULATIVE  -> GPU           CUDA has started, and the CPU needs more than GPU_RESTART_SECONDS
 *
 * In STREAMING the job builds on the CPU and computes on the GPU. It falls back by itself; see
 * fall_back_to_cpu().
 */
#ifndef GRAPHRANK_EXECUTION_DEVICE_SELECTION_H
#define GRAPHRANK_EXECUTION_DEVICE_SELECTION_H

#include "execution/call_state.h"

/* Starts CUDA in the background if the GPU is likely to be selected. The links must be planned. */
void prepare_expected_device(const CallState *call);

/* Enters STATE_GPU if the estimated link count allows, so that the upload overlaps the read. */
void select_device_before_read(CallState *call);

/* Selects the device from the actual link count. On return, a compute job is started. */
void select_device_after_read(CallState *call);

/* Makes the transition for the finished job's status. Returns true if it started a new job to run. */
bool select_device_after_job(CallState *call);

/* Returns true if the speculative CPU run should end. May start CUDA. Never raises an error. */
bool should_restart_on_gpu(CallState *call);
/* Ends the speculation, and fails the job with STATUS_RESTART_ON_GPU if a GPU slot is available. */
void restart_on_gpu(CallState *call);

/* Records the finished job's device and fallback in call->report. */
void record_device_in_report(CallState *call);

/* Releases the graph, the GPU and its slot. The job's host arrays stay. */
void release_device(CallState *call);

/* Ends the compute job, on any path. A slot that is still held is released by the transaction's abort. */
void end_device_selection(CallState *call);

#endif
