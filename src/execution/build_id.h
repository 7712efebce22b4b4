/*
 * A connection keeps the library that it loaded, but its parallel workers load the file that is installed
 * now. Data in shared memory is therefore tagged with the build that defines its layout.
 */
#ifndef GRAPHRANK_EXECUTION_BUILD_ID_H
#define GRAPHRANK_EXECUTION_BUILD_ID_H

/* A checksum of the sources. The Makefile generates its definition. */
extern const uint64 BUILD_ID;

/* Raises the error for a parallel worker whose BUILD_ID differs from its leader's. */
[[noreturn]] static inline void report_build_mismatch_error(void) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the graphrank library was replaced after this connection loaded it; reconnect"),
            errdetail("The connection and its parallel workers run different builds of the library."),
            errhint("Open a new connection and run the statement again."));
}

#endif
