"""A psycopg connection for the tests and the benchmark."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, Self

import psycopg
import psycopg.sql


class SqlError(Exception):
    """Its text is the statement's notices and then its error, each formatted by format_diagnostic()."""


def format_diagnostic(diagnostic: psycopg.errors.Diagnostic) -> str:
    """Returns "SEVERITY:  SQLSTATE: message", and a labelled line for each other field that is set."""
    fields = {
        diagnostic.severity: f"{diagnostic.sqlstate}: {diagnostic.message_primary}",
        "DETAIL": diagnostic.message_detail,
        "HINT": diagnostic.message_hint,
        "QUERY": diagnostic.internal_query,
        "CONTEXT": diagnostic.context,
    }
    return "".join(f"{label}:  {text}\n" for label, text in fields.items() if text)


def quote_literal(value: object) -> str:
    """Returns `value` as a SQL constant."""
    return psycopg.sql.quote(value).strip()


class Connection:
    """An autocommit session. `pid` is its backend's, and `notices` has the last call's notices as text."""

    def __init__(self, conninfo: str = "") -> None:
        """libpq's environment variables supply what `conninfo` omits."""
        self.driver = psycopg.connect(
            conninfo,
            autocommit=True,
            prepare_threshold=None,
            client_encoding="UTF8",
            cursor_factory=psycopg.RawCursor,
        )
        self.driver.add_notice_handler(self._append_notice)
        self.pid = self.driver.info.backend_pid
        self.notices = ""
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._pending_results: deque[Future[str]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Cancels a query of send_query() that is still running, and disconnects."""
        self._executor.shutdown(wait=False, cancel_futures=True)
        # A cancel request has no effect if it precedes the query, so it is repeated.
        while running := [result for result in self._pending_results if not result.done()]:
            with suppress(psycopg.OperationalError):  # The server may have exited.
                self.driver.cancel_safe()
            wait(running, timeout=1)
        self.driver.close()

    def _append_notice(self, diagnostic: psycopg.errors.Diagnostic) -> None:
        self.notices += format_diagnostic(diagnostic)

    @contextmanager
    def _open_cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        """Yields a cursor, with `notices` cleared and psycopg's errors converted to SqlError."""
        self.notices = ""
        try:
            with self.driver.cursor() as cursor:
                yield cursor
        except psycopg.Error as error:
            message = format_diagnostic(error.diag) if error.sqlstate else str(error)
            raise SqlError(self.notices + message) from error

    def run_sql(self, sql: str, parameters: Sequence[object] | None = None) -> str:
        """Returns the rows of `sql` as text: a line for each row, "|" between columns, and NULL as "".

        `parameters` are bound to $1, $2 and so on: a str or None untyped, any other value with its type.
        Several statements in `sql` run in one implicit transaction, and their rows are concatenated.
        """
        lines = []
        with self._open_cursor() as cursor:
            for _ in cursor.execute(sql, parameters).results():
                result = cursor.pgresult
                assert result
                columns = range(result.nfields)
                for row in range(result.ntuples):
                    lines.append(b"|".join(result.get_value(row, column) or b"" for column in columns))
        return b"\n".join(lines).decode()

    def run_statements(self, *statements: str) -> None:
        """Sends each of `statements` separately, so that each commits by itself."""
        for statement in statements:
            self.run_sql(statement)

    def send_query(self, sql: str) -> None:
        """Starts run_sql(`sql`) without blocking. Queries run in the order in which they are sent."""
        self._pending_results.append(self._executor.submit(self.run_sql, sql))

    def receive_result(self) -> str:
        """Waits for the oldest query of send_query(), and returns its rows or raises its SqlError."""
        result = self._pending_results[0]
        result.exception()  # If the wait is interrupted, __exit__() must still find the query.
        return self._pending_results.popleft().result()

    def fetch_rows(self, query: str, parameters: Sequence[object] | None = None) -> list[dict[str, Any]]:
        """Returns the rows of `query` as dicts of JSON values, so a uuid or a bytea is its SQL text."""
        with self._open_cursor() as cursor:
            [(rows,)] = cursor.execute(f"SELECT json_agg(q) FROM ({query}) q", parameters)
        return rows or []

    def copy_in(self, statement: str, data: str | bytes) -> None:
        """Runs the COPY FROM STDIN `statement` on `data`, which needs no end marker."""
        with self._open_cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(data)

    def copy_out(self, statement: str) -> bytes:
        """Returns the output of the COPY TO STDOUT `statement`."""
        with self._open_cursor() as cursor, cursor.copy(statement) as copy:
            return b"".join(copy)

    def fetch_last_run(self) -> dict[str, Any]:
        return self.fetch_rows("SELECT * FROM graphrank.last_run()")[0]

    def list_usable_devices(self) -> list[str]:
        return self.run_sql("SELECT device FROM graphrank.devices() WHERE usable").split()
