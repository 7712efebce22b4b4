/* Exact sums of the stakes input by neuron: in 128-bit integers, or in numeric for other types. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "functions/stakes.h"

static Stake sum_integer_stakes(const uint64 *values, size_t count) {
    int128_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return (Stake){(double)sum, sum};
}

/* Returns the numeric whose text has `key` in `strings`. */
static Datum parse_numeric_key(const StringPool *strings, uint64 key) {
    return DirectFunctionCall3(numeric_in, CStringGetDatum(format_id(ID_TEXT, strings, key)),
                               ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

/*
 * Returns the sum of the `count` decimal strings whose keys are `values`, or raises an error if it overflows
 * float8. Allocates in the current memory context, and resets it.
 */
static Stake sum_decimal_stakes(const StringPool *strings, const uint64 *values, size_t count) {
    Datum sum = parse_numeric_key(strings, values[0]);
    for (size_t i = 1; i < count; i++) {
        if (i % 1024 == 0) {
            MemoryContext scratch_context =
                MemoryContextSwitchTo(MemoryContextGetParent(CurrentMemoryContext));
            CHECK_FOR_INTERRUPTS();
            sum = PointerGetDatum(PG_DETOAST_DATUM_COPY(sum));
            MemoryContextSwitchTo(scratch_context);
            MemoryContextReset(scratch_context);
        }
        sum = DirectFunctionCall2(numeric_add, sum, parse_numeric_key(strings, values[i]));
    }

    const char *digits = DatumGetCString(DirectFunctionCall1(numeric_out, sum));
    Stake stake = {strtod(digits, nullptr), 0};
    if (isinf(stake.amount))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("the sum of a neuron's stakes is out of range for type float8"),
                errhint("Pass a query that scales the stakes down."));
    for (; stake.amount < MAX_EXACT_STAKE && isdigit((unsigned char)*digits); digits++)
        stake.integer_part = stake.integer_part * 10 + (*digits - '0');
    MemoryContextReset(CurrentMemoryContext);
    return stake;
}

Stakes sum_stakes(CallState *call, const Input *input) {
    Job *job = &call->input_job;
    size_t row_count = input->rows.count;
    uint64 *keys = copy_row_column(&input->rows, job, 0), *values = copy_row_column(&input->rows, job, 1);
    sort_on_host(job, &keys, &values, row_count);
    Stakes stakes = {.keys = keys, .stakes = allocate_for_call(call, row_count * sizeof(Stake))};

    bool are_integers = get_column_id_kind(input, 1) == ID_INTEGER;
    MemoryContext scratch_context =
        AllocSetContextCreate(CurrentMemoryContext, "graphrank stakes", ALLOCSET_DEFAULT_SIZES);
    MemoryContext previous_context = MemoryContextSwitchTo(scratch_context);
    for (size_t begin = 0, end = 0; begin < row_count; begin = end) {
        CHECK_FOR_INTERRUPTS();
        while (end < row_count && keys[end] == keys[begin])
            end++;
        stakes.stakes[stakes.count] =
            are_integers ? sum_integer_stakes(values + begin, end - begin)
                         : sum_decimal_stakes(get_string_pool(call->dictionary), values + begin, end - begin);
        keys[stakes.count++] = keys[begin];
    }
    MemoryContextSwitchTo(previous_context);
    free_array(job, values);
    return stakes;
}

uint64 find_unused_neuron_key(const Stakes *stakes) {
    uint64 key = 0;
    while (key < stakes->count && stakes->keys[key] == key)
        key++;
    return key;
}
