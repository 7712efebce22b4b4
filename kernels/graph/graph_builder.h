/* Builds a Graph from rows: maps their keys to vertex indexes on the job's device. */
#ifndef GRAPHRANK_GRAPH_GRAPH_BUILDER_H
#define GRAPHRANK_GRAPH_GRAPH_BUILDER_H

#include "graph/graph.h"

typedef struct {
    bool keeps_rows;      /* may be set before finish_graph(), so that a job on the CPU does not free them */
    size_t min_row_count; /* as passed to start_upload_thread() */

    /* The remaining fields are private. */
    EdgeList edge_list;
    size_t capacity;
    Rows *rows;
    const StringPool *strings;
    IdMap id_map;
    uint64_t *staging_buffer; /* the GPU's copy of a batch of rows */
    size_t staging_bytes;
    pthread_t upload_thread;
    bool has_upload_thread;
} GraphBuilder;

/* Initializes `builder` to read edge_rows on `job`. `strings` is the keys' pool, or NULL for integer ids. */
void start_graph_builder(GraphBuilder *builder, Job *job, Rows *edge_rows, const StringPool *strings);

/*
 * Required for a job on the GPU. Once `min_row_count` rows have arrived, a thread starts CUDA and adds edges
 * while more rows are read. If fewer arrive, it does nothing and the graph must not be finished.
 */
void start_upload_thread(GraphBuilder *builder, size_t min_row_count);

/* Cancels the job and joins the upload thread, if there is one. */
void cancel_upload_thread(GraphBuilder *builder);

/*
 * Adds the remaining edges and the vertices of `isolated_rows`; both must be closed. Returns a graph with one
 * reference, or NULL if the job has failed. `flags` is a mask of GraphFlag.
 */
Graph *finish_graph(GraphBuilder *builder, const Rows *isolated_rows, unsigned flags);

#endif
