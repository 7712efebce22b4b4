/*
 * Prints the output of embed's sampler for the tests. Reads "source target weight" lines, whose vertices are
 * numbered from 0, and writes the samples as pairs of 32-bit integers.
 *
 *     print_samples ON_GPU THREADS METHOD DIRECTED WEIGHTED WALK_LENGTH WINDOW_SIZE P Q SEED FIRST_RUN RUNS
 */
#include <stdio.h>
#include <stdlib.h>

#include "algorithms/embed/sampler.h"
#include "runtime/dispatch.h"

constexpr size_t MAX_INPUT_EDGES = 100000;

static bool ignore_progress(ExecutionContext *context) {
    return true;
}

/* Advances *arguments, and returns the value of the argument that it then points to. */
static double parse_next_number(char ***arguments) {
    return strtod(*++*arguments, nullptr);
}

/*
 * Reads up to MAX_INPUT_EDGES edges from stdin into the empty edge_list, with their weights if is_weighted.
 */
static void read_edges(EdgeList *edge_list, bool is_weighted) {
    static Edge edges[MAX_INPUT_EDGES];
    static double weights[MAX_INPUT_EDGES];
    char line[100];
    for (size_t i = 0; i < MAX_INPUT_EDGES && fgets(line, sizeof line, stdin) != nullptr;
         edge_list->edge_count = ++i) {
        char *cursor = line;
        uint32_t source = strtoul(cursor, &cursor, 10), target = strtoul(cursor, &cursor, 10);
        edges[i] = make_edge(source, target);
        weights[i] = strtod(cursor, nullptr);
        while (edge_list->vertex_count <= source || edge_list->vertex_count <= target)
            edge_list->vertex_count++;
    }
    edge_list->edges = upload_array(edge_list->job, edges, edge_list->edge_count * sizeof *edges);
    if (is_weighted)
        edge_list->values = upload_array(edge_list->job, weights, edge_list->edge_count * sizeof *weights);
}

int main(int argument_count, char **arguments) {
    if (argument_count != 13)
        return 2;
    uint64_t server_bytes = 0;
    ExecutionContext context = {.server_bytes = &server_bytes,
                                .host_limit = UINT64_MAX,
                                .device_limit = UINT64_MAX,
                                .server_idle_contexts = &(int){0},
                                .report = ignore_progress,
                                .owner = pthread_self(),
                                .progress = &(Progress){}};
    Device device = parse_next_number(&arguments) != 0 ? DEVICE_GPU : DEVICE_CPU;
    context.threads = (int)parse_next_number(&arguments);
    EmbedOptions options = {.method = (EmbedMethod)parse_next_number(&arguments)};
    options.directed = parse_next_number(&arguments) != 0;
    bool is_weighted = parse_next_number(&arguments) != 0;
    options.walk_length = (uint32_t)parse_next_number(&arguments);
    options.window_size = (uint32_t)parse_next_number(&arguments);
    options.p = parse_next_number(&arguments);
    options.q = parse_next_number(&arguments);
    options.random_seed = (uint64_t)parse_next_number(&arguments);
    size_t first_run = (size_t)parse_next_number(&arguments),
           run_count = (size_t)parse_next_number(&arguments);

    Job job;
    start_job(&job, &context, device);
    if (device == DEVICE_GPU)
        open_job_gpu(&job);
    EdgeList edge_list = {&job};
    read_edges(&edge_list, is_weighted);

    double *degrees;
    Sampler host_sampler = build_sampler(&edge_list, &options, &degrees),
            sampler = upload_sampler(&job, &host_sampler);
    size_t bytes = run_count * sampler.run_samples * sizeof(Edge);
    Edge *samples = allocate_on_device(&job, bytes);
    draw_samples(&job, &sampler, first_run, run_count,
                 allocate_on_device(&job, get_walk_buffer_length(&sampler, run_count) * sizeof(uint32_t)),
                 samples);
    const Edge *host_samples = download_array(&job, samples, bytes);
    bool is_written = is_job_ok(&job) && fwrite(host_samples, bytes, 1, stdout) == 1;
    end_job(&job);
    shut_down_gpu();
    return !is_written;
}
