#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "execution/errors.h"
#include "input/read.h"
#include "input/ring.h"

typedef struct {
    ReadState read;
    ChunkConsumer consumer;
} LeaderRead;

/* The innermost read that this process leads. An input may itself call graphrank. */
static LeaderRead *leader_read;

[[noreturn]] static void report_direct_call_error(void) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("graphrank.collect is internal to graphrank, and cannot be called directly"));
}

ReadState get_current_read(void) {
    if (leader_read != nullptr)
        return leader_read->read;
    const RowLayout *layout = IsParallelWorker() ? attach_to_ring() : nullptr;
    if (layout == nullptr)
        report_direct_call_error();
    return (ReadState){*layout, 0};
}

void deliver_chunk(const ReadState *read, Chunk *chunk) {
    if (read->sequence_number == 0) {
        send_chunk(chunk);
        return;
    }
    if (leader_read == nullptr || leader_read->read.sequence_number != read->sequence_number)
        report_direct_call_error();
    consume_chunk(&leader_read->consumer, chunk);
    report_status_error(get_job_status(leader_read->consumer.rows[ROW_KIND_INPUT]->job), nullptr);
}

void push_new_snapshot(void) {
    if (IsInParallelMode()) {
        PushActiveSnapshot(GetActiveSnapshot());
    } else {
        CommandCounterIncrement();
        PushActiveSnapshot(GetTransactionSnapshot());
    }
}

void execute_read_only(SPIPlanPtr query, DestReceiver *receiver) {
    /* SPI's read_only option does not apply inside volatile functions. An abort restores XactReadOnly. */
    bool was_read_only = XactReadOnly;
    XactReadOnly = true;
    int result = SPI_execute_plan_extended(query, &(SPIExecuteOptions){.read_only = true, .dest = receiver});
    XactReadOnly = was_read_only;
    if (result < 0)
        elog(ERROR, "SPI_execute_plan_extended failed: %s", SPI_result_code_string(result));
}

/* Returns the layout of the chosen columns of `input`, with the hash seed of `job`. */
static RowLayout make_row_layout(const Input *input, const Job *job) {
    RowLayout layout = {
        .width = input->width, .null_neuron = input->null_neuron, .hash_seed = job->execution->hash_seed};
    for (int i = 0; i < input->width; i++) {
        layout.roles[i] = input->spec->columns[i].role;
        if (!is_measure_role(layout.roles[i]) && get_column_id_kind(input, i) != ID_INTEGER)
            layout.string_columns |= 1 << i;
    }
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        if (input->columns[i] == nullptr)
            continue;
        if (i == REVERSE_COST_COLUMN)
            layout.reverse_cost_index = layout.value_count;
        else if (i == COST_FILTER_COLUMN || (i == 2 && has_cost_role(input->spec)))
            layout.cost_index = layout.value_count;
        layout.types[layout.value_count++] = input->types[i];
    }
    strlcpy(layout.parameter_name, input->spec->parameter_name, sizeof layout.parameter_name);
    strlcpy(layout.last_column_name, input->spec->columns[input->width - 1].names[0],
            sizeof layout.last_column_name);
    return layout;
}

int read_input(const Input *input, ChunkConsumer consumer) {
    static uint64 read_count;
    Job *job = consumer.rows[ROW_KIND_INPUT]->job;
    LeaderRead current_read = {{make_row_layout(input, job), ++read_count}, consumer};
    LeaderRead *const outer_read = leader_read;
    Ring *const ring = input->planned_worker_count > 0
                           ? open_ring(&current_read.read.layout, input->planned_worker_count, &consumer)
                           : nullptr;

    PG_TRY();
    {
        leader_read = &current_read;
        execute_read_only(input->plan, nullptr);
    }
    PG_CATCH();
    {
        leader_read = outer_read;
        fail_job(job, STATUS_CANCELLED, nullptr);
        if (ring != nullptr)
            close_ring(ring);
        PG_RE_THROW();
    }
    PG_END_TRY();
    leader_read = outer_read;

    finish_chunk_consumer(&current_read.consumer);
    int worker_count = ring != nullptr ? close_ring(ring) : 0;
    report_status_error(get_job_status(job), nullptr);
    return worker_count;
}
