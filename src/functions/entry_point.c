/* The entry point of the graph functions, which runs a call as its AlgorithmDescriptor describes. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "execution/call.h"
#include "functions/algorithm.h"

static const AlgorithmDescriptor *const ALGORITHMS[] = {
    &BETWEENNESS_ALGORITHM, &BFS_ALGORITHM,      &COMPONENTS_ALGORITHM, &CYBER_RANK_ALGORITHM,
    &EMBED_ALGORITHM,       &PAGERANK_ALGORITHM, &SSSP_ALGORITHM,
};

static const AlgorithmDescriptor *find_algorithm(const char *name) {
    for (size_t i = 0; i < lengthof(ALGORITHMS); i++)
        if (strcmp(name, ALGORITHMS[i]->name) == 0)
            return ALGORITHMS[i];
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION), errmsg("graphrank has no function \"%s\"", name));
}

/* Returns a query for one id, so that the id is parsed and mapped like those of any other input. */
static char *format_single_id_query(const CallState *call, const char *parameter, TypedValue id) {
    IdKind kind = get_id_kind(id.type);
    if (kind != ID_TEXT && kind != get_call_id_kind(call))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s has type %s, but the ids in links have type %s", parameter,
                       format_type_be(id.type), format_type_be(call->links->columns[0]->type)),
                errhint("Cast it to that type, or pass it as text."));
    Oid output_function;
    bool is_varlena;
    getTypeOutputInfo(id.type, &output_function, &is_varlena);
    return psprintf("VALUES (%s)", quote_literal_cstr(OidOutputFunctionCall(output_function, id.value)));
}

/* Returns the algorithm's extra input, or NULL if the call has none. The links must be open. */
static Input *open_extra_input(CallState *call, const AlgorithmDescriptor *algorithm, Arguments *arguments) {
    const InputSpec *spec = algorithm->extra_input;
    if (spec == nullptr)
        return nullptr;
    const char *input_text =
        algorithm->extra_input_kind == EXTRA_INPUT_REQUIRED
            ? get_required_text(arguments, spec->parameter_name)
        : algorithm->extra_input_kind == EXTRA_INPUT_START_NODES
            ? get_start_nodes(arguments, spec->parameter_name)
            : format_single_id_query(call, spec->parameter_name,
                                     get_required_value(arguments, spec->parameter_name));
    return input_text != nullptr ? open_call_input(call, spec, input_text) : nullptr;
}

static void execute_algorithm(CallState *call) {
    const AlgorithmDescriptor *algorithm = find_algorithm(call->report.algorithm);
    void *state = MemoryContextAllocZero(call->context, algorithm->state_bytes);
    Arguments arguments = {call->fcinfo};
    const char *links = get_required_text(&arguments, "links");
    read_parameters(&arguments, algorithm->parameters, state);
    int64 top = get_optional_integer(&arguments, "top", ALL_RANKS, 0);

    open_links(call, algorithm->links, links, get_optional_text(&arguments, "nodes"));
    Input *extra = open_extra_input(call, algorithm, &arguments);
    if (algorithm->prepare != nullptr)
        algorithm->prepare(call, state, extra);
    VertexIds *ids = prepare_output(call, &arguments);
    check_all_arguments_read(&arguments);
    call->can_stream = !algorithm->needs_resident_edges;

    plan_inputs(call);
    if (extra != nullptr) {
        read_call_input(call, extra);
        algorithm->use_extra_input(call, state, extra);
    }
    ids->keys = compute_on_graph(call, algorithm->compute, state,
                                 algorithm->needs_ordered_vertices ? GRAPH_ORDERED : 0);
    ids->count = call->report.node_count;
    set_result_rows(call, ids, algorithm->finish(call, state), state, top);
}

/*
 * The entry point of every graph function in SQL 0.3. An older library would misread their arguments, so it
 * must not have this symbol. A connection that has one loaded gets an error that shows the symbol's name.
 */
PG_FUNCTION_INFO_V1(graphrank_reconnect_to_load_version_0_3);

Datum graphrank_reconnect_to_load_version_0_3(PG_FUNCTION_ARGS) {
    return execute_call(fcinfo, find_algorithm(get_func_name(fcinfo->flinfo->fn_oid))->name,
                        execute_algorithm);
}

/* The symbols of the signatures of SQL 0.1 and 0.2, which stored views still call. */
#define DEFINE_0_2_ENTRY_POINT(symbol, algorithm)                         \
    PG_FUNCTION_INFO_V1(symbol);                                          \
    Datum symbol(PG_FUNCTION_ARGS) {                                      \
        return execute_call(fcinfo, (algorithm).name, execute_algorithm); \
    }

DEFINE_0_2_ENTRY_POINT(graphrank_betweenness, BETWEENNESS_ALGORITHM)
DEFINE_0_2_ENTRY_POINT(graphrank_bfs, BFS_ALGORITHM)
DEFINE_0_2_ENTRY_POINT(graphrank_components, COMPONENTS_ALGORITHM)
DEFINE_0_2_ENTRY_POINT(graphrank_cyber_rank, CYBER_RANK_ALGORITHM)
DEFINE_0_2_ENTRY_POINT(graphrank_embed, EMBED_ALGORITHM)
DEFINE_0_2_ENTRY_POINT(graphrank_pagerank, PAGERANK_ALGORITHM)
DEFINE_0_2_ENTRY_POINT(graphrank_sssp, SSSP_ALGORITHM)
