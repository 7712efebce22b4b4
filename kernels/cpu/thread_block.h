/* The macros and block operations of primitives/thread_block.h, for blocks of one thread. */
#ifndef GRAPHRANK_CPU_THREAD_BLOCK_H
#define GRAPHRANK_CPU_THREAD_BLOCK_H

#define BLOCK_INLINE HOST_DEVICE
#define THREAD_RANK(block) 0
#define BLOCK_SIZE(block) 1

constexpr uint64_t POLL_INTERVAL_WORK = 1 << 20;

BLOCK_INLINE void synchronize_block(void) {}

/* The next three functions return the previous value at `address`. */
BLOCK_INLINE uint32_t block_fetch_add(uint32_t *address, uint32_t term) {
    return (*address += term) - term;
}

BLOCK_INLINE uint32_t block_exchange(uint32_t *address, uint32_t value) {
    uint32_t previous = *address;
    *address = value;
    return previous;
}

BLOCK_INLINE uint64_t block_fetch_max(uint64_t *address, uint64_t value) {
    uint64_t previous = *address;
    *address = previous > value ? previous : value;
    return previous;
}

/*
 * Stores `value` if *address is 0, and returns whether this thread did. `previous` was just loaded from it.
 */
BLOCK_INLINE bool block_compare_exchange_if_zero(uint64_t *address, uint64_t previous, uint64_t value) {
    *address = previous | (value & -(uint64_t)(previous == 0));
    return previous == 0;
}

/*
 * Appends `value` if `condition`. That is unpredictable, so it does not branch: `array` needs a spare
 * element.
 */
BLOCK_INLINE void block_append_if(bool condition, uint32_t *array, uint32_t *count, uint32_t value) {
    array[block_fetch_add(count, condition)] = value;
}

/* Adds `term` to *address if `condition`, without a branch. */
BLOCK_INLINE void block_add_if(bool condition, double *address, double term) {
    *address += select_or_zero(condition, term);
}

/* Records `work`, and polls the job after every POLL_INTERVAL_WORK. Returns false if the job has failed. */
BLOCK_INLINE bool should_block_continue(ThreadBlock *block, uint64_t work) {
    block->work += work;
    if (block->work < POLL_INTERVAL_WORK)
        return true;
    if (!poll_job(block->job))
        return false;
    block->work = 0;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */

#define BLOCK_ADVANCE(name, State, start_function, edge_function, finish_function)                      \
    BLOCK_INLINE void name(ThreadBlock *block, State *state, Adjacency edges, const uint32_t *vertices, \
                           uint32_t count) {                                                            \
        for (uint32_t i = 0; i < count; i++) {                                                          \
            uint32_t vertex = vertices[i];                                                              \
            uint64_t begin = edges.offsets[vertex], end = edges.offsets[vertex + 1];                    \
            if (!should_block_continue(block, end - begin + 1))                                         \
                return;                                                                                 \
            VertexState vertex_state = start_function(state, vertex);                                   \
            double sum = 0;                                                                             \
            for (uint64_t edge = begin; edge < end; edge++)                                             \
                sum += edge_function(state, vertex_state, edges.neighbors[edge], edge);                 \
            finish_function(state, vertex, vertex_state, sum);                                          \
        }                                                                                               \
    }

#define BLOCK_KERNEL(name, Args, item_function)                                          \
    EXTERN_C void cuda_##name(Job *job, size_t count, BlockGrid grid, const Args *args); \
    KERNEL_TASK(name##_task, Args, {                                                     \
        BlockSharedState shared = {};                                                    \
        ThreadBlock block = {};                                                          \
        block.index = worker_index;                                                      \
        block.shared = &shared;                                                          \
        block.job = loop->results;                                                       \
        item_function(&args, begin, &block);                                             \
    })                                                                                   \
    static void cpu_##name(Job *job, size_t count, BlockGrid grid, const Args *args) {   \
        run_on_workers(job, count, 1, (int)min_size(count, grid.count), name##_task,     \
                       &(KernelLoop){.args = args, .results = job});                     \
    }                                                                                    \
    static void name(Job *job, size_t count, BlockGrid grid, Args args) {                \
        DISPATCH(job, cpu_##name, cuda_##name, count, grid, &args);                      \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
