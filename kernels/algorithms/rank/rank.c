/*
 * PageRank and cyber-rank. Both return the fixed point of
 *
 *     rank <- teleport + damping * transition_matrix * rank
 *
 * and differ in the teleport term (Page, Brin, Motwani and Winograd, "The PageRank Citation Ranking: Bringing
 * Order to the Web", 1999).
 *
 * The method is power iteration. After each window of iterations, while that is effective, reduced-rank
 * extrapolation (Eddy, 1979; Mesina, 1977) takes the affine combination of the iterates with the minimum
 * residual. That removes the slowest modes without a matrix product. Every decision depends only on
 * fixed-point totals, so all devices make the same ones.
 */
#include "algorithms/rank/rank.h"
#include "algorithms/rank/rank_kernels.h"

/* In exact arithmetic every iteration reduces the change. This many without a new minimum are a stall. */
constexpr int STALL_ITERATIONS = 100;
/* An extrapolation costs about one iteration, and is useful if it at least halves the change. */
constexpr double MAX_USEFUL_CHANGE_RATIO = 0.5;
constexpr int MAX_BACKOFF_ITERATIONS = 40;
/* See should_skip_extrapolation(). */
constexpr double FAST_RATE = 0.33;
constexpr double RATE_DECREASE_RATIO = 0.98;

typedef struct {
    Job *job;
    const RankOptions *options;
    RankUpdateArgs update;
    EdgeStore edges;

    IterateWindow window;
    int current_index; /* of the iterate that holds the current ranks */
    int backoff;       /* iterations before the next window starts */
    int previous_backoff;

    /* Statistics of the current ranks and of the last iteration. `change` is the L1 norm of its update. */
    double total;
    double non_dangling_mass;
    double change;
    double max_change;
    double rate; /* `change` divided by the previous change */
    double previous_rate;
    double min_rate; /* over the last iterations of earlier windows */
} Solver;

/*
 * Returns each vertex's fraction of the teleport mass, as a host array. Duplicate `seeds` add their weights,
 * or count once if they have none.
 */
static double *compute_personalization(Job *job, const Graph *graph, const Rows *seeds) {
    uint32_t *vertices = find_vertices(job, graph, seeds);
    uint64_t *weights = seeds->width > 1 ? copy_row_column(seeds, job, 1) : nullptr;
    int128_t *sums = allocate_on_host(job, graph->vertex_count * sizeof *sums), total = 0;
    double *personalization = allocate_on_host(job, graph->vertex_count * sizeof *personalization);
    double max_weight = 0;

    for (size_t i = 0; weights != nullptr && i < seeds->count && poll_periodically(job, i); i++)
        max_weight = max_double(max_weight, bits_to_double(weights[i]));
    for (size_t i = 0; i < seeds->count && poll_periodically(job, i); i++) {
        int128_t term = weights != nullptr
                            ? round_to_fixed_point(bits_to_double(weights[i]) / max_weight * 0x1p62)
                            : sums[vertices[i]] == 0;
        sums[vertices[i]] += term;
        total += term;
    }
    for (size_t i = 0; i < seeds->count && poll_periodically(job, i); i++)
        personalization[vertices[i]] = int128_to_double(sums[vertices[i]]) / int128_to_double(total);

    free_array(job, sums);
    free_array(job, weights);
    free_array(job, vertices);
    return personalization;
}

/* Returns the largest power of two that scales a total rank of `bound`, plus 1%, to less than 2^63. */
static double choose_fixed_point_scale(double bound) {
    return ldexp(1, 62 - ilogb(bound * 1.01));
}

static void record_totals(Solver *solver, RankTotals totals) {
    solver->total = (double)totals.total / solver->update.scale;
    solver->non_dangling_mass = (double)totals.non_dangling_mass / solver->update.scale;
}

/* Makes iterate 0, whose ranks sum to at most `bound`, the current one, and computes its contributions. */
static void start_from_first_iterate(Solver *solver, double bound) {
    solver->current_index = 0;
    solver->update.previous_ranks = solver->window.iterates[0];
    solver->update.scale = choose_fixed_point_scale(bound);
    record_totals(solver, initialize_contributions(solver->job, solver->window.count, solver->update));
}

/* Sets the teleport terms of the next iteration. Returns an upper bound on the total rank after it. */
static double set_teleports(Solver *solver) {
    RankUpdateArgs *update = &solver->update;
    double damping = solver->options->damping, vertex_count = (double)update->matrix.vertex_count;
    if (solver->options->stakes != nullptr) {
        double base = (1 - damping) / vertex_count;
        double no_in_edge_count = (double)(update->matrix.vertex_count - update->matrix.row_count);
        update->teleport_without_in_edge = base;
        update->teleport_with_in_edge = damping * (base * (no_in_edge_count / vertex_count)) + base;
        return vertex_count * update->teleport_with_in_edge + damping * solver->total;
    }
    /* All rank that edges do not propagate teleports, which keeps the total at 1. */
    double teleport = max_double(1 - damping * solver->non_dangling_mass, 0);
    update->teleport_with_in_edge = update->teleport_without_in_edge =
        update->personalization != nullptr ? teleport : teleport / vertex_count;
    return 1;
}

/* Computes the next iterate of the window, and updates the solver's statistics. */
static void run_power_iteration(Solver *solver) {
    Job *job = solver->job;
    RankUpdateArgs *update = &solver->update;
    IterateWindow *window = &solver->window;
    multiply_transition_matrix(job, &update->matrix, &solver->edges, update->contributions, update->sums);
    update->previous_ranks = window->iterates[solver->current_index];
    update->next_ranks = window->iterates[solver->current_index + 1];
    update->sum_scale = solver->options->damping / update->scale;
    update->scale = choose_fixed_point_scale(max_double(set_teleports(solver), solver->total));
    RankTotals totals = update_ranks(job, window->count, *update);

    record_totals(solver, totals);
    double change = (double)totals.change / update->scale;
    solver->previous_rate = solver->rate;
    solver->rate = change / solver->change;
    solver->change = change;
    solver->max_change = window->max_changes[solver->current_index++] = totals.max_change;
}

/* Starts a new window by swapping the current iterate to index 0. */
static void begin_window(Solver *solver) {
    double **iterates = solver->window.iterates, *ranks = iterates[solver->current_index];
    iterates[solver->current_index] = iterates[0];
    iterates[0] = ranks;
    solver->current_index = 0;
}

/* Keeps the system solvable when the changes are linearly dependent, as they are on tiny graphs. */
constexpr double RIDGE_FACTOR = 1e-14;

/*
 * Replaces `vector` by the solution, by Gauss-Jordan elimination. A positive definite `matrix` needs no
 * pivoting.
 */
static void solve_linear_system(double matrix[WINDOW_ITERATIONS][WINDOW_ITERATIONS],
                                double vector[WINDOW_ITERATIONS]) {
    for (int pivot = 0; pivot < WINDOW_ITERATIONS; pivot++) {
        for (int row = 0; row < WINDOW_ITERATIONS; row++) {
            if (row == pivot)
                continue;
            double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (int column = pivot; column < WINDOW_ITERATIONS; column++)
                matrix[row][column] -= factor * matrix[pivot][column];
            vector[row] -= factor * vector[pivot];
        }
    }
    for (int row = 0; row < WINDOW_ITERATIONS; row++)
        vector[row] /= matrix[row][row];
}

/*
 * On entry `coefficients` holds the scales of the changes in `gram`. Replaces them by the coefficients, with
 * sum 1, of the combination of changes with the minimum L2 norm. Returns false if one is not finite.
 */
static bool solve_coefficients(const GramMatrix *gram, double coefficients[WINDOW_ITERATIONS]) {
    double matrix[WINDOW_ITERATIONS][WINDOW_ITERATIONS], solution[WINDOW_ITERATIONS], sum = 0;
    for (int i = 0; i < WINDOW_ITERATIONS; i++) {
        for (int j = 0; j <= i; j++)
            matrix[i][j] = matrix[j][i] = int128_to_double(gram->products[i * (i + 1) / 2 + j]);
        matrix[i][i] *= 1 + RIDGE_FACTOR;
        solution[i] = coefficients[i];
    }
    solve_linear_system(matrix, solution);
    for (int i = 0; i < WINDOW_ITERATIONS; i++)
        sum += coefficients[i] *= solution[i];
    bool is_finite = true;
    for (int i = 0; i < WINDOW_ITERATIONS; i++)
        is_finite &= isfinite(coefficients[i] /= sum) != 0;
    return is_finite;
}

typedef struct {
    double change; /* the L1 norm of the residual, or infinity if there is no solution */
    double total;  /* an upper bound on the sum of the ranks */
} Extrapolation;

/*
 * Overwrites iterate 0 of the full `window` with non-negative extrapolated ranks. `total` is the sum of its
 * last iterate.
 */
static Extrapolation extrapolate_ranks(Job *job, const IterateWindow *window, double total) {
    ExtrapolationArgs args = {.window = *window, .scale = 0x1p60 / total};
    for (int i = 0; i < WINDOW_ITERATIONS; i++)
        args.coefficients[i] = 0x1p30 / window->max_changes[i];
    GramMatrix gram = compute_gram_matrix(job, window->count, args);
    if (!solve_coefficients(&gram, args.coefficients))
        return (Extrapolation){INFINITY, 0};

    CombinationTotals totals = combine_iterates(job, window->count, args);
    /* Each rank has a rounding error of up to 0.5 in fixed point, and the caller needs an upper bound. */
    double bound = (int128_to_double(totals.total) + (double)window->count) * 0x1p32;
    return (Extrapolation){int128_to_double(totals.change) / args.scale, bound / args.scale};
}

/*
 * Returns true if rate < FAST_RATE, rate is still decreasing, or two more iterations, the time of an
 * extrapolation and its next iteration, reach the tolerance. A decreasing rate means that rank is propagating
 * through an acyclic graph, where extrapolation would delay convergence. It is also compared with min_rate,
 * or an oscillating rate would appear to decrease in every window.
 */
static bool should_skip_extrapolation(const Solver *solver) {
    double rate = solver->rate;
    return rate < FAST_RATE ||
           rate < RATE_DECREASE_RATIO * min_double(solver->previous_rate, solver->min_rate) ||
           solver->change * rate * rate <= solver->options->tolerance * solver->total;
}

/* Runs after each iteration. Extrapolates if the window is full, with exponential backoff if ineffective. */
static void extrapolate_if_useful(Solver *solver) {
    if (solver->backoff > 0) {
        solver->backoff--;
        begin_window(solver);
        return;
    }
    if (solver->current_index < WINDOW_ITERATIONS)
        return;
    bool should_skip = should_skip_extrapolation(solver);
    solver->min_rate = min_double(solver->min_rate, solver->rate);
    if (should_skip) {
        begin_window(solver);
        return;
    }

    Extrapolation extrapolation = extrapolate_ranks(solver->job, &solver->window, solver->total);
    /* Extrapolation may perturb ranks that have converged, so it must outperform two more iterations. */
    if (extrapolation.change < min_double(solver->rate * solver->rate, 1) * solver->change &&
        is_job_ok(solver->job))
        start_from_first_iterate(solver, extrapolation.total);
    else
        begin_window(solver);

    int next_backoff = 2 * solver->previous_backoff + WINDOW_ITERATIONS;
    solver->backoff = next_backoff < MAX_BACKOFF_ITERATIONS ? next_backoff : MAX_BACKOFF_ITERATIONS;
    if (extrapolation.change < MAX_USEFUL_CHANGE_RATIO * solver->change)
        solver->backoff = 0;
    solver->previous_backoff = solver->backoff;
}

/* Returns the total iteration count if the residual keeps its mean rate of decrease, or 0 if unknown. */
static uint64_t estimate_iteration_count(const RankOptions *options, const RankResult *result) {
    if (options->tolerance == 0)
        return options->max_iterations;
    double iteration_count =
        ceil((double)result->iterations * log(options->tolerance) / log(result->residual));
    return iteration_count > 0 ? (uint64_t)min_double(iteration_count, (double)options->max_iterations) : 0;
}

static bool is_extrapolation_disabled(const RankOptions *options) {
    return options->tolerance == 0 || options->chain_rules;
}

/*
 * Iterates until the tolerance or max_iterations is reached, the change stalls or the job fails. Sets the
 * outcome, iterations and residual of `result`.
 */
static void iterate_until_converged(Solver *solver, RankResult *result) {
    const RankOptions *options = solver->options;
    bool has_fixed_iteration_count = options->tolerance == 0;
    double min_change = INFINITY;
    int64_t min_change_iteration = 0;
    result->iterations = 0;
    result->outcome = RANK_DONE;

    while (report_progress(solver->job, PHASE_COMPUTE, result->iterations,
                           estimate_iteration_count(options, result))) {
        run_power_iteration(solver);
        result->iterations++;
        result->residual = options->chain_rules ? solver->max_change : solver->change / solver->total;
        if (has_fixed_iteration_count ? result->iterations == options->max_iterations
                                      : result->residual <= options->tolerance)
            return;

        if (solver->change < min_change) {
            min_change = solver->change;
            min_change_iteration = result->iterations;
        }
        if (result->iterations == options->max_iterations) {
            result->outcome = RANK_OUT_OF_ITERATIONS;
            return;
        }
        if (!has_fixed_iteration_count && result->iterations - min_change_iteration >= STALL_ITERATIONS) {
            result->outcome = RANK_STALLED;
            return;
        }
        if (is_extrapolation_disabled(options))
            begin_window(solver);
        else
            extrapolate_if_useful(solver);
    }
}

/*
 * Computes `result` on the job's current device. `personalization` is a host array by vertex, or NULL. Called
 * again after a CPU fallback.
 */
static void solve_ranks(Job *job, TransitionMatrix matrix, const double *personalization,
                        const RankOptions *options, RankResult *result) {
    size_t vertex_count = matrix.vertex_count, bytes = vertex_count * sizeof(double);
    Solver solver = {.job = job,
                     .options = options,
                     .update = {.matrix = matrix,
                                .contributions = allocate_on_device(job, bytes),
                                .sums = allocate_on_device(job, matrix.row_count * sizeof(uint64_t))},
                     .window = {.count = vertex_count},
                     .min_rate = 1};
    double **iterates = solver.window.iterates;
    double *permuted_personalization = personalization != nullptr ? allocate_on_device(job, bytes) : nullptr;
    for (int i = 0; i <= (is_extrapolation_disabled(options) ? 1 : WINDOW_ITERATIONS); i++)
        iterates[i] = allocate_on_device(job, bytes);
    solver.edges = open_transition_matrix(job, &solver.update.matrix);
    const uint32_t *permutation = solver.update.matrix.permutation;

    if (personalization != nullptr) {
        copy_to_device(job, iterates[0], personalization, bytes);
        permute_to_matrix_order(
            job, vertex_count,
            (VectorArgs){.to = permuted_personalization, .from = iterates[0], .permutation = permutation});
        solver.update.personalization = permuted_personalization;
    }

    /* Starting from the personalization keeps the vertices that no seed reaches at exactly 0. */
    double total = options->stakes != nullptr ? 1 - options->damping : 1;
    if (personalization != nullptr && options->tolerance > 0)
        copy_memory(job, iterates[0], solver.update.personalization, bytes);
    else
        fill_vector(job, vertex_count,
                    (VectorArgs){.to = iterates[0], .value = total / (double)vertex_count});
    start_from_first_iterate(&solver, total);
    iterate_until_converged(&solver, result);

    double *ranks_by_vertex = (double *)solver.update.contributions;
    permute_to_vertex_order(job, vertex_count,
                            (VectorArgs){.to = ranks_by_vertex,
                                         .from = iterates[solver.current_index],
                                         .permutation = permutation});
    report_progress(job, PHASE_OUTPUT, 0, vertex_count);
    result->ranks = download_array(job, ranks_by_vertex, bytes);
}

RankResult compute_ranks(Job *job, Graph *graph, const RankOptions *options) {
    RankResult result = {.outcome = RANK_DONE};
    double *personalization =
        options->seeds != nullptr ? compute_personalization(job, graph, options->seeds) : nullptr;
    if (graph->vertex_count == 0)
        return result;

    TransitionMatrix matrix;
    if (options->stakes != nullptr && graph->edge_count > 0) {
        /* The weights depend on the stakes, so this matrix is not a view of the graph. */
        EdgeList edge_list = copy_edges(job, graph, true);
        result.lacks_stake =
            !assign_stake_weights(&edge_list, options->stakes, options->split_stake, options->chain_rules);
        if (result.lacks_stake)
            return result;
        matrix = build_transition_matrix(&edge_list);
    } else {
        matrix = get_transition_view(job, graph, options->directed);
    }
    move_job_to_gpu(job);
    do
        solve_ranks(job, matrix, personalization, options, &result);
    while (fall_back_to_cpu(job));
    return result;
}
