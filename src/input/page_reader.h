/*
 * Avoids the executor's per-row overhead in a sequential heap scan. When the aggregate receives a row, the
 * scan has pinned its page and listed the visible tuples. The reader processes the rest of that list, with
 * the scan's own filter, and advances the scan past them. PostgreSQL still handles privileges, visibility and
 * the assignment of pages to workers.
 */
#ifndef GRAPHRANK_INPUT_PAGE_READER_H
#define GRAPHRANK_INPUT_PAGE_READER_H

#include "input/row_writer.h"

typedef struct PageReader PageReader;

/*
 * Returns a reader that feeds `writer`, or NULL if every row must come through the executor. `fcinfo` is a
 * call of the aggregate's transition function.
 */
PageReader *open_page_reader(FunctionCallInfo fcinfo, RowWriter *writer);

/* Writes the remaining rows of the current page, if the aggregate's last row came from a heap scan. */
void read_rest_of_page(PageReader *reader);

#endif
