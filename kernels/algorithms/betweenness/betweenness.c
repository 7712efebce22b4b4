/*
 * Betweenness centrality: for each vertex, the sum over pairs of other vertices of the fraction of their
 * shortest paths that pass through it. The method is one search and one dependency accumulation per source
 * (Brandes, "A Faster Algorithm for Betweenness Centrality", 2001), optionally from a uniform sample of
 * sources (Brandes and Pich, "Centrality Estimation in Large Networks", 2007).
 *
 * This file selects the sources, runs the searches on the 2-core, and scales the scores.
 */
#include <string.h>

#include "algorithms/betweenness/betweenness.h"
#include "algorithms/betweenness/core.h"
#include "algorithms/betweenness/sources_kernels.h"
#include "primitives/array_primitives.h"

/* Summation order varies. Rounding off these low bits makes equal scores tie, and integer scores exact. */
constexpr int ROUNDED_BIT_COUNT = 12;

/* Returns a hash of `seed` and the id that `key` represents. `strings` is NULL for integer ids. */
static uint64_t compute_sample_priority(uint64_t key, const StringPool *strings, uint64_t seed) {
    uint64_t priority = hash_uint64(seed + 0x9E3779B97F4A7C15);
    if (strings == nullptr)
        return hash_uint64(hash_uint64(key) ^ priority);
    const InternedString *string = get_interned_string(strings, key);
    for (size_t i = 0; i < string->length; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, string->bytes + i, min_size(sizeof word, string->length - i));
        priority = hash_uint64(priority ^ word);
    }
    return hash_uint64(priority + string->length);
}

/* Sets is_source[v] for the options->samples vertices v with the smallest sample priorities. */
static void mark_sampled_sources(Job *job, const Graph *graph, const BetweennessOptions *options,
                                 bool *is_source) {
    size_t bytes = graph->vertex_count * sizeof(uint64_t);
    uint64_t *priorities = allocate_on_host(job, bytes), *vertices = allocate_on_host(job, bytes);
    for (size_t vertex = 0; vertex < graph->vertex_count && poll_periodically(job, vertex); vertex++) {
        priorities[vertex] =
            compute_sample_priority(graph->keys[vertex], graph->strings, options->random_seed);
        vertices[vertex] = vertex;
    }
    KeyValueArrays samples = {upload_array(job, priorities, bytes), upload_array(job, vertices, bytes),
                              graph->vertex_count};
    select_top_k(job, &samples, options->samples);
    copy_memory(job, vertices, samples.values, options->samples * sizeof *vertices);
    for (size_t i = 0; i < options->samples && poll_periodically(job, i); i++)
        is_source[vertices[i]] = true;
    free_array(job, samples.values);
    free_array(job, samples.keys);
    free_array(job, vertices);
    free_array(job, priorities);
}

/*
 * Returns, as a host array in ascending order, the vertices of `core` that represent a source and have an
 * outgoing edge. Sets *source_count to their number. `vertices` maps the core's vertices to the graph's.
 */
static uint32_t *select_core_sources(Job *job, const TwoCore *core, const LeafPruning *pruning,
                                     const uint64_t *vertices, size_t *source_count) {
    bool *is_source = allocate_on_host(job, core->vertex_count);
    for (size_t core_vertex = 0; core_vertex < core->vertex_count && poll_periodically(job, core_vertex);
         core_vertex++)
        is_source[core_vertex] = pruning->source_counts[vertices[core_vertex]] > 0;
    bool *flags = upload_array(job, is_source, core->vertex_count);
    free_array(job, is_source);
    exclude_sink_vertices(job, core->vertex_count, (SourceFlags){core->outgoing.offsets, flags});
    uint32_t *selected = allocate_on_device(job, core->vertex_count * sizeof *selected);
    *source_count = select_flagged(job, flags, core->vertex_count, selected);
    free_array(job, flags);
    return move_to_host(job, selected, *source_count * sizeof *selected);
}

/*
 * Returns the sources of select_core_sources() and their weights, in device memory. The first group is a
 * sample at even strides, so that it is representative of the rest.
 */
static Sources list_sources(Job *job, const TwoCore *core, const LeafPruning *pruning,
                            const uint64_t *vertices) {
    size_t source_count;
    uint32_t *core_vertices = select_core_sources(job, core, pruning, vertices, &source_count);
    for (size_t i = 0; i < SOURCES_PER_GROUP && source_count > SOURCES_PER_GROUP && is_job_ok(job); i++) {
        size_t sample_index = i * source_count / SOURCES_PER_GROUP;
        uint32_t core_vertex = core_vertices[sample_index];
        core_vertices[sample_index] = core_vertices[i];
        core_vertices[i] = core_vertex;
    }

    double *weights = allocate_on_host(job, source_count * sizeof *weights);
    for (size_t i = 0; i < source_count && poll_periodically(job, i); i++)
        weights[i] = pruning->source_counts[vertices[core_vertices[i]]];
    Sources sources = {source_count, upload_array(job, core_vertices, source_count * sizeof *core_vertices),
                       upload_array(job, weights, source_count * sizeof *weights)};
    free_array(job, weights);
    free_array(job, core_vertices);
    return sources;
}

static double round_score(double score) {
    return bits_to_double((double_to_bits(score) + (1 << (ROUNDED_BIT_COUNT - 1))) >>
                          ROUNDED_BIT_COUNT << ROUNDED_BIT_COUNT);
}

/* Returns a host array by vertex: the unscaled scores over ordered pairs that begin at an `is_source`. */
static double *accumulate_dependencies(Job *job, Graph *graph, const bool *is_source,
                                       const BetweennessOptions *options, SearchWork *work) {
    const uint64_t *vertices;
    EdgeList edge_list = copy_edges(job, graph, true);
    simplify_edges(&edge_list, options->directed);
    LeafPruning pruning = prune_leaves(&edge_list, is_source, options->directed);
    TwoCore core = build_core(&edge_list, &pruning, options->directed, options->cost_type, &vertices);
    Sources sources = list_sources(job, &core, &pruning, vertices);

    if (report_progress(job, PHASE_COMPUTE, 0, sources.count))
        *work = traverse_single_sources(job, &core, sources, traverse_in_batches(job, &core, sources));

    const double *scores = download_array(job, core.scores, core.vertex_count * sizeof *scores);
    report_progress(job, PHASE_OUTPUT, 0, graph->vertex_count);
    for (size_t core_vertex = 0; core_vertex < core.vertex_count && poll_periodically(job, core_vertex);
         core_vertex++)
        pruning.scores[vertices[core_vertex]] += round_score(scores[core_vertex]);
    return pruning.scores;
}

const double *compute_betweenness(Job *job, Graph *graph, const BetweennessOptions *options,
                                  SearchWork *work) {
    size_t vertex_count = graph->vertex_count;
    bool is_sampled = options->samples > 0 && options->samples < vertex_count;
    const uint32_t *given_sources =
        options->sources != nullptr ? find_vertices(job, graph, options->sources) : nullptr;
    bool *is_source = allocate_on_host(job, vertex_count);
    if (!is_job_ok(job) || vertex_count == 0)
        return nullptr;

    if (is_sampled)
        mark_sampled_sources(job, graph, options, is_source);
    else if (given_sources == nullptr)
        memset(is_source, true, vertex_count);
    for (size_t i = 0; given_sources != nullptr && i < options->sources->count; i++)
        is_source[given_sources[i]] = true;

    double *scores = accumulate_dependencies(job, graph, is_source, options, work),
           other_count = (double)vertex_count - 1;
    double divisor = options->normalized && vertex_count > 2 ? other_count * (other_count - 1)
                     : options->directed                     ? 1
                                                             : 2;
    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++) {
        /* A vertex is never interior to its own paths, so a sampled one has one sample fewer. */
        if (is_sampled)
            scores[vertex] = scores[vertex] * other_count / (double)(options->samples - is_source[vertex]);
        scores[vertex] /= divisor;
    }
    return scores;
}
