"""The include graph of src/ and kernels/ is acyclic, and kernels/ is independent of PostgreSQL."""

import re
from pathlib import Path

import networkx as nx

from support.clusters import read_pg_config


def list_includes(root):
    """Returns (source path, opening delimiter, header name) for each #include under the directory `root`."""
    sources = [path for path in Path(root).rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh")]
    pattern = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)
    includes = [(path, *match) for path in sources for match in pattern.findall(path.read_text())]
    assert includes
    return includes


def resolve_header(source, header, roots):
    """Returns the path of `header` beside `source` or under one of `roots`, or None."""
    candidates = (Path(directory, header).resolve() for directory in (source.parent, *roots))
    return next(filter(Path.is_file, candidates), None)


def get_module_name(path):
    """X.c, X.h and X_kernels.h are the module X."""
    return str(path.resolve().relative_to(Path.cwd()).with_suffix("")).removesuffix("_kernels")


def test_includes_form_no_cycle():
    graph = nx.DiGraph()
    for source, _, header in list_includes("src") + list_includes("kernels"):
        if path := resolve_header(source, header, ["src", "kernels"]):
            graph.add_edge(get_module_name(source), get_module_name(path))
    assert graph.number_of_edges() > len(graph)
    cycles = [sorted(modules) for modules in nx.strongly_connected_components(graph) if len(modules) > 1]
    assert cycles == []


def test_kernels_include_nothing_from_src_or_postgresql():
    roots = ["kernels", "src", read_pg_config("--includedir-server")]
    for source, delimiter, header in list_includes("kernels"):
        path = resolve_header(source, header, roots)
        is_system_header = path is None and delimiter == "<"
        assert is_system_header or (path and path.is_relative_to(Path("kernels").resolve())), (source, header)
