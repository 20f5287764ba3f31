"""The commands that train. Tables are read before torch loads, so bad input fails at once."""

import os
from argparse import Namespace
from typing import Any

from ..reporting import report_text
from ..settings import SETTINGS
from .sources import load_tables
from .streams import print_result


def train(arguments: Namespace) -> None:
    tables = load_tables(arguments)
    from ..api import fit

    report = fit(
        arguments.model,
        tables,
        preset=arguments.preset,
        refit=not arguments.no_refit,
        k=arguments.k or 10,
        negatives=arguments.negatives,
        out=arguments.out,
        resume=arguments.resume,
        **_run(arguments),
        **{name: getattr(arguments, name) for name in SETTINGS},
    ).report
    if os.environ.get("RANK", "0") == "0":
        print_result(report, f"{report_text(report)}\n\nSaved to {arguments.out}", arguments.json)


def _run(arguments: Namespace) -> dict[str, Any]:
    shared = {name: getattr(arguments, name) for name in ("seed", "split", "holdout", "device")}
    return shared | {"verbose": not arguments.quiet}
