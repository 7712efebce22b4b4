/*
 * The work bounds of delta-stepping, shared by sssp and betweenness. They hold whatever the bucket width is.
 *
 * Relaxations. A bucket of width 0 holds only vertices whose distance is final, so all such iterations
 * together relax each edge at most once. Wider buckets are allowed only while relaxation_credit is positive.
 * It gets RELAXATION_CREDIT_FACTOR for each vertex and edge, and 1 for each edge relaxed at width 0. One
 * iteration can overdraw it, by at most the edge count. So for V vertices and E edges, the total is at most
 * (RELAXATION_CREDIT_FACTOR + 3) * (V + E).
 *
 * Scans. Each iteration scans the near queue, which also holds vertices of later buckets. Once scan_credit is
 * negative those move to the far queue, from where only their own bucket extracts them. It gets
 * SCAN_CREDIT_FACTOR for each vertex, edge and relaxation.
 *
 * On the GPU each iteration also adds idle_work to both credits. Iterations are O(V), since each makes the
 * distance of the nearest queued vertex final.
 */
#ifndef GRAPHRANK_PRIMITIVES_SEARCH_BUDGET_H
#define GRAPHRANK_PRIMITIVES_SEARCH_BUDGET_H

#include "runtime/portable.h"

constexpr int RELAXATION_CREDIT_FACTOR = 4;
constexpr int SCAN_CREDIT_FACTOR = 2;

/* Work counters of a search, reported at DEBUG1. */
typedef struct {
    uint64_t relaxation_count;
    uint64_t scan_count; /* entries of the near and far queues */
    uint64_t idle_work;  /* total over the iterations */
} SearchWork;

typedef struct {
    int64_t relaxation_credit;
    int64_t scan_credit;
    SearchWork work;
} SearchBudget;

/* Adds the credits for `size` vertices and edges. Each may be counted once a search. */
HOST_DEVICE void grant_search_credit(SearchBudget *budget, uint64_t size) {
    budget->relaxation_credit += (int64_t)(RELAXATION_CREDIT_FACTOR * size);
    budget->scan_credit += (int64_t)(SCAN_CREDIT_FACTOR * size);
}

/* Returns the bucket width for the next iteration: delta, or 0 if relaxation_credit is exhausted. */
HOST_DEVICE double limit_bucket_width(const SearchBudget *budget, double delta) {
    return budget->relaxation_credit > 0 ? delta : 0;
}

/*
 * Records an iteration that scanned scan_count near-queue entries and relaxed relaxation_count edges in a
 * bucket of bucket_width. idle_work is the work that otherwise idle threads do at no cost in time.
 */
HOST_DEVICE void charge_search_iteration(SearchBudget *budget, double bucket_width, uint64_t scan_count,
                                         uint64_t relaxation_count, uint64_t idle_work) {
    int64_t relaxations = (int64_t)relaxation_count;
    budget->relaxation_credit += (int64_t)idle_work + (bucket_width > 0 ? -relaxations : relaxations);
    budget->scan_credit += (int64_t)idle_work + SCAN_CREDIT_FACTOR * relaxations - (int64_t)scan_count;
    budget->work.relaxation_count += relaxation_count;
    budget->work.scan_count += scan_count;
    budget->work.idle_work += idle_work;
}

#endif
