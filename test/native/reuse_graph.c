/*
 * Runs every algorithm twice, in a seeded random order, on one graph, and compares each result with that from
 * a single-use graph. A child process then does the same on the graph's image, mapped at another address.
 * Prints a line per run: the stage, the algorithm, and the count of vertices whose results differ.
 *
 *     reuse_graph cpu|gpu integer|text SEED [IMAGE_DESCRIPTOR]
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "algorithms/betweenness/betweenness.h"
#include "algorithms/components/components.h"
#include "algorithms/embed/embed.h"
#include "algorithms/rank/rank.h"
#include "algorithms/shortest_paths/paths.h"
#include "graph/graph_builder.h"
#include "runtime/dispatch.h"

constexpr int VERTEX_COUNT = 300;
constexpr int EDGE_COUNT = 1500;
constexpr int ALGORITHM_COUNT = 7;
constexpr int CASE_COUNT = 2 * ALGORITHM_COUNT; /* a directed and an undirected case per algorithm */

typedef enum { PAGERANK, CYBER_RANK, BETWEENNESS, BFS, SSSP, COMPONENTS, EMBED } AlgorithmIndex;

static const char *const ALGORITHM_NAMES[] = {"pagerank", "cyber_rank", "betweenness", "bfs",
                                              "sssp",     "components", "embed"};

typedef struct {
    ExecutionContext host;
    Job input_job;
    Rows edge_rows;
    Rows empty_rows;
    const StringPool *strings;
    uint64_t seed;
} Fixture;

static bool continue_job(ExecutionContext *host) {
    return true;
}

/* Adds the text form of `id` to the strings of `chunk`, and returns its word index. */
static uint64_t add_string(Chunk *chunk, uint64_t id) {
    ChunkString *string = (ChunkString *)&chunk->words[chunk->strings_begin -= 4];
    string->length = (uint16_t)snprintf(string->bytes, 16, "vertex %u", (unsigned)id);
    string->hash = hash_uint64(id);
    return chunk->strings_begin;
}

/* Generates edges whose values are 1, 2 or 3, and serve as weights, costs and neuron keys. */
static void generate_rows(Fixture *fixture, bool has_text_ids) {
    static Chunk chunk = {EDGE_COUNT, CHUNK_WORDS, ROW_KIND_INPUT, 3};
    chunk.string_columns = has_text_ids ? 3 : 0;
    for (uint64_t i = 0; i < (uint64_t)3 * EDGE_COUNT; i++) {
        uint64_t random_bits = hash_uint64(hash_uint64(fixture->seed + 1) + i),
                 id = random_bits % VERTEX_COUNT;
        chunk.words[i] = i % 3 == 2     ? double_to_bits((double)(random_bits % 3 + 1))
                         : has_text_ids ? add_string(&chunk, id)
                                        : id;
    }
    initialize_rows(&fixture->edge_rows, &fixture->input_job, 3);
    ChunkConsumer consumer = {create_dictionary(&fixture->input_job), {&fixture->edge_rows}};
    consume_chunk(&consumer, &chunk);
    finish_chunk_consumer(&consumer);
    close_rows(&fixture->edge_rows);
    fixture->strings = has_text_ids ? get_string_pool(consumer.dictionary) : nullptr;
}

/* Starts `job` on `device` and builds the fixture's graph with it. */
static Graph *build_graph(Fixture *fixture, Job *job, Device device, unsigned flags) {
    GraphBuilder builder;
    start_job(job, &fixture->host, device);
    start_graph_builder(&builder, job, &fixture->edge_rows, fixture->strings);
    builder.keeps_rows = true;
    if (device == DEVICE_GPU)
        start_upload_thread(&builder, 0);
    return finish_graph(&builder, &fixture->empty_rows, flags | GRAPH_ORDERED);
}

/* Returns an array with an element per vertex, and sets *element_bytes. */
static const void *run_algorithm(Job *job, Graph *graph, int case_index, size_t *element_bytes) {
    bool directed = case_index % 2 == 0;
    RowBlock *block = allocate_on_host(job, sizeof *block + sizeof(uint64_t));
    block->count = 1;
    block->words[0] = graph->keys[0];
    Rows source = {.width = 1, .count = 1, .first = block};
    Stakes stakes = {2, (uint64_t[]){double_to_bits(1), double_to_bits(2)}, (Stake[]){{5, 5}, {7, 7}}};
    RankOptions rank = {0.85, 1e-9, 1000, .split_stake = directed, .directed = directed};
    PathOptions path = {&source, directed, UINT64_MAX};
    *element_bytes = sizeof(uint64_t);

    switch ((AlgorithmIndex)(case_index / 2)) {
    case PAGERANK:
        rank.seeds = &source;
        return compute_ranks(job, graph, &rank).ranks;
    case CYBER_RANK:
        rank.stakes = &stakes;
        return compute_ranks(job, graph, &rank).ranks;
    case BETWEENNESS:
        return compute_betweenness(job, graph,
                                   &(BetweennessOptions){directed, .cost_type = COST_FLOAT8, .samples = 40},
                                   &(SearchWork){});
    case BFS:
        return compute_bfs(job, graph, &path).depths_and_parents;
    case SSSP:
        return compute_sssp(job, graph, &path).depths_and_parents;
    case COMPONENTS:
        *element_bytes = sizeof(uint32_t);
        return compute_components(job, graph);
    case EMBED:
        *element_bytes = 16 * sizeof(float);
        return compute_embeddings(job, graph,
                                  &(EmbedOptions){METHOD_DEEPWALK, directed, 16, 2, 10, 3, 1, 0.025, 1, 1})
            .vectors;
    }
    return nullptr;
}

/* On the GPU, the order of betweenness's additions and of embed's updates varies from run to run. */
static bool are_results_equal(AlgorithmIndex algorithm, Device device, const void *actual,
                              const void *expected, size_t bytes) {
    if (device == DEVICE_GPU && algorithm == BETWEENNESS)
        return fabs(*(const double *)actual - *(const double *)expected) <= 1e-9 * *(const double *)expected;
    if (device == DEVICE_GPU && algorithm == EMBED)
        return isfinite(*(const float *)actual);
    return memcmp(actual, expected, bytes) == 0;
}

/* Runs one case on `graph` in a new job. Returns the count of differing vertices, or -1 if a job failed. */
static int count_differences(Fixture *fixture, Graph *graph, int case_index) {
    Job job, reference_job;
    size_t bytes;
    Graph *reference = build_graph(fixture, &reference_job, graph->device, GRAPH_SINGLE_USE);
    const char *expected = run_algorithm(&reference_job, reference, case_index, &bytes);
    start_job(&job, &fixture->host, graph->device);
    if (graph->device == DEVICE_GPU)
        open_job_gpu(&job);
    const char *actual = run_algorithm(&job, retain_graph(graph), case_index, &bytes);

    int count = is_job_ok(&job) && is_job_ok(&reference_job) ? 0 : -1;
    for (size_t vertex = 0; vertex < graph->vertex_count && count >= 0; vertex++)
        count += !are_results_equal(case_index / 2, graph->device, actual + vertex * bytes,
                                    expected + vertex * bytes, bytes);
    release_graph(&job, graph);
    release_graph(&reference_job, reference);
    end_job(&job);
    end_job(&reference_job);
    return count;
}

/* Runs each case twice on `graph`, in an order shuffled by the seed, and prints a line per run. */
static void run_all_cases_twice(Fixture *fixture, Graph *graph, const char *stage) {
    int order[2 * CASE_COUNT] = {};
    for (int i = 0; i < 2 * CASE_COUNT; i++) {
        int swap_index = (int)(hash_uint64(fixture->seed * 100 + i) % (i + 1));
        order[i] = order[swap_index];
        order[swap_index] = i % CASE_COUNT;
    }
    for (int i = 0; i < 2 * CASE_COUNT; i++)
        printf("%s %s %d\n", stage, ALGORITHM_NAMES[order[i] / 2],
               count_differences(fixture, graph, order[i]));
    fflush(stdout);
}

/* Writes the graph's image to a file, and runs this program again to read it. Returns its exit status. */
static int run_child_on_image(Job *job, const Graph *graph, char **arguments) {
    size_t bytes = write_graph_image(job, graph, nullptr);
    int file = memfd_create("image", 0), status = 1;
    char descriptor[16];
    snprintf(descriptor, sizeof descriptor, "%d", file);
    if (ftruncate(file, (off_t)bytes) != 0)
        return 1;
    write_graph_image(job, graph, mmap(nullptr, bytes, PROT_WRITE, MAP_SHARED, file, 0));
    if (fork() == 0)
        _exit(execl(arguments[0], arguments[0], "cpu", arguments[2], arguments[3], descriptor, nullptr));
    wait(&status);
    return status;
}

int main(int argument_count, char **arguments) {
    if (argument_count < 4)
        return 2;
    uint64_t server_bytes = 0;
    Fixture fixture = {.host = {.threads = 1,
                                .hash_seed = (uint64_t)getpid(),
                                .server_bytes = &server_bytes,
                                .host_limit = UINT64_MAX,
                                .device_limit = UINT64_MAX,
                                .server_idle_contexts = &(int){0},
                                .max_idle_contexts = 1,
                                .report = continue_job,
                                .owner = pthread_self(),
                                .progress = &(Progress){}},
                       .seed = strtoul(arguments[3], nullptr, 10)};
    start_job(&fixture.input_job, &fixture.host, DEVICE_CPU);
    generate_rows(&fixture, strcmp(arguments[2], "text") == 0);

    Job job;
    Graph *graph;
    int status = 0;
    if (argument_count == 4) {
        Device device = strcmp(arguments[1], "gpu") == 0 ? DEVICE_GPU : DEVICE_CPU;
        graph = build_graph(&fixture, &job, device, 0);
        end_job(&job); /* the graph outlives the job that built it */
        run_all_cases_twice(&fixture, graph, "built");
        start_job(&job, &fixture.host, device);
        if (device == DEVICE_GPU)
            open_job_gpu(&job);
        status = run_child_on_image(&job, graph, arguments);
    } else {
        int file = (int)strtol(arguments[4], nullptr, 10);
        start_job(&job, &fixture.host, DEVICE_CPU);
        graph =
            open_graph_image(&job, mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ, MAP_SHARED, file, 0));
        run_all_cases_twice(&fixture, graph, "mapped");
    }
    release_graph(&job, graph);
    end_job(&job);
    end_job(&fixture.input_job);
    shut_down_gpu();
    return status != 0 || server_bytes != 0 || fixture.host.device_bytes != 0;
}
