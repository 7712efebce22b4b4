/*
 * Errors about an input's columns. A query in a hint either returns the intended rows, or contains
 * placeholders such as <column> and does not parse.
 */
#ifndef GRAPHRANK_INPUT_COLUMN_ERRORS_H
#define GRAPHRANK_INPUT_COLUMN_ERRORS_H

#include "input/input.h"

/* Returns the input's name for messages: the quoted table name, or "the links query". */
char *get_input_label(const Input *input);

/*
 * Raises the error for columns that are missing or ambiguous. `explanation` is a sentence for the detail, or
 * NULL. The hint has a placeholder for each entry of input->columns that is NULL and required, or whose bit
 * is set in `unknown_mask`.
 */
[[noreturn]] void report_unknown_columns(const Input *input, int error_code, unsigned unknown_mask,
                                         const char *explanation);

bool is_computed_number(const Column *column);

/* Raises the error for an unused computed number, in an input that can have a weight or cost. */
[[noreturn]] void report_unnamed_measure(const Input *input, const Column *column);

/* Raises an error unless each chosen column has a type that its role accepts. */
void check_column_types(const Input *input);

/* Raises the error for a column whose ids are of another kind than those of `reference_index` in `reference`.
 */
[[noreturn]] void report_kind_mismatch(const Input *input, int column, const Input *reference,
                                       int reference_index);

#endif
