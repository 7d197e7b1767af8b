"""Mutation testing: `python tests/mutate.py [FILE…]` prints each small change that no test notices.

mutmut needs module names to follow file paths, which the top-level folders do not. So this imports the
libraries once, and forks for each mutant with an import hook that swaps in the changed module.
"""

import ast
import copy
import importlib.machinery
import os
import signal
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCORES, UNCERTAINTY = "tests/metrics/test_scores.py", "tests/metrics/test_uncertainty.py"
# A folder, its modules, and the tests that should notice a change in them, the likeliest first.
GROUPS = [
    ("metrics", "cells exact changes jackknife intervals shares", [UNCERTAINTY, "tests/gate"]),
    ("metrics", "scores registry ranking calibration ordering", [SCORES, "tests/gate"]),
    ("schemas", "split tables", ["tests/validate", "tests/gate"]),
    ("src/tailcheck/validate", "split leakage shapes pairing baseline", ["tests/validate", "tests/gate"]),
    ("src/tailcheck/scoring", "rare contrast change", ["tests/gate"]),
    (
        "src/tailcheck/gate",
        "floors regression erosion edits policy waivers",
        ["tests/gate", "tests/validate", "tests/store"],
    ),
]
TARGETS = {f"{folder}/{name}.py": tests for folder, names, tests in GROUPS for name in names.split()}
PAIRS = [
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Eq, ast.NotEq),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.BitAnd, ast.BitOr),
    (ast.And, ast.Or),
]
SWAPS = {a: b for pair in PAIRS for a, b in (pair, pair[::-1])}
SECONDS = 120


def changes(node):
    """Ways to alter one node in place. Text and annotations cannot change a verdict."""
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign) and type(node.op) in SWAPS:
        yield lambda target: setattr(target, "op", SWAPS[type(target.op)]())
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        yield lambda target: target.ops.__setitem__(0, SWAPS[type(target.ops[0])]())
    if isinstance(node, ast.Constant) and type(node.value) is float and node.value:
        yield lambda target: setattr(target, "value", target.value * 2)
    if isinstance(node, ast.Constant) and type(node.value) is int and node.value > 3:
        yield lambda target: setattr(target, "value", target.value + 1)


def mutants(tree):
    inert = [getattr(node, name, None) for node in ast.walk(tree) for name in ("annotation", "returns")]
    inert += [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    skipped = {id(inner) for node in inert if node for inner in ast.walk(node)}
    for at, node in enumerate(ast.walk(tree)):
        for change in changes(node) if id(node) not in skipped else ():
            mutant = copy.deepcopy(tree)
            change(target := list(ast.walk(mutant))[at])
            yield f"{node.lineno}: {ast.unparse(node)[:70]}  ->  {ast.unparse(target)[:70]}", mutant


def passes(path, tree, tests):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.alarm(SECONDS)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    get_code = importlib.machinery.SourceFileLoader.get_code

    def swapped(loader, name):
        is_target = name.startswith("tailcheck.") and Path(loader.path).resolve() == path
        return compile(tree, loader.path, "exec") if is_target else get_code(loader, name)

    importlib.machinery.SourceFileLoader.get_code = swapped
    options = [
        "-x",
        "-q",
        "--tb=no",
        "-p",
        "no:cacheprovider",
        "--disable-plugin-autoload",
        "-k",
        "not environment",
    ]
    os._exit(int(sys.modules["pytest"].main([*options, *tests])))


def main():
    os.chdir(ROOT)
    for library in ("pytest", "pandera.polars", "scipy.stats", "sklearn.metrics", "sklearn.model_selection"):
        importlib.import_module(library)
    for name in sys.argv[1:] or TARGETS:
        path, tests = ROOT / name, TARGETS[name]
        tree = ast.parse(path.read_text("utf-8"))
        assert passes(path, tree, tests), f"The tests of {name} fail before any change."
        outcomes = [
            passes(path, mutant, tests) and not print(f"  {name}:{label}", flush=True)
            for label, mutant in mutants(tree)
        ]
        print(f"{name}: {sum(outcomes)} of {len(outcomes)} mutants survive", flush=True)


if __name__ == "__main__":
    main()
