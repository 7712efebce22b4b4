/* The descriptor of the SQL function components. */
#include "postgres.h"

#include "algorithms/components/components.h"
#include "functions/algorithm.h"

typedef struct {
    const uint32_t *labels;
} ComponentsState;

static void compute_labels(Job *job, Graph *graph, void *data) {
    ComponentsState *state = data;
    state->labels = compute_components(job, graph);
}

static bool fill_component_columns(const void *data, VertexIds *ids, size_t vertex, Datum *values,
                                   bool *nulls) {
    const ComponentsState *state = data;
    values[1] = get_vertex_id(ids, state->labels[vertex]);
    return true;
}

static VertexResult finish_components(CallState *call, void *data) {
    const ComponentsState *state = data;
    return (VertexResult){.fill_columns = fill_component_columns, .arrays = {state->labels}};
}

const AlgorithmDescriptor COMPONENTS_ALGORITHM = {
    .name = "components",
    .state_bytes = sizeof(ComponentsState),
    .links = &PLAIN_LINKS,
    .needs_ordered_vertices = true,
    .compute = compute_labels,
    .finish = finish_components,
};
