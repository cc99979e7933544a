"""Each subcommand's arguments, and then those that several share."""

from argparse import ArgumentParser
from pathlib import Path


def command_line() -> ArgumentParser:
    parser = ArgumentParser(prog="tidegauge", description="Judge LLM agents over many turns.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("run", help="run a sweep: tidegauge run -m model=a,b memory=full,none")
    _ui(commands.add_parser("ui", help="open MLflow on the results, on 127.0.0.1"))
    _report(commands.add_parser("report", help="rebuild a sweep's tables and pictures, or join sweeps"))
    _paper(commands.add_parser("paper", help="write a LaTeX table and PDF figures of chosen runs"))
    _show(commands.add_parser("show", help="list a sweep's runs or a run's episodes, or print one"))
    _compare(commands.add_parser("compare", help="B minus A for each metric, with gates for CI"))
    _power(commands.add_parser("power", help="how many tasks it takes to show an effect"))
    _fork(commands.add_parser("fork", help="continue stored episodes from a turn, under other settings"))
    _replay(commands.add_parser("replay", help="play a sweep's stored replies again, and check the outcome"))
    _rerun(commands.add_parser("rerun", help="run a stored sweep again, from what its folder holds"))
    _analyze(commands.add_parser("analyze", help="score existing logs, with no model call"))
    _gateway(commands.add_parser("gateway", help="serve the model to any agent, and record what it does"))
    _verdicts(commands.add_parser("verdicts", help="score a run that the gateway recorded"))
    _label(commands.add_parser("label", help="have a model answer one question about each episode"))
    _export(commands.add_parser("export", help="write a run as ATIF, or as a table of steps"))
    return parser


def _ui(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, help="an output_dir or a sweep (default: outputs)")
    add("--port", type=int, help="default: 5000, or a free one")
    add("--no-browser", action="store_true", help="only print the link")


def _report(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sweeps", nargs="+", type=Path, metavar="SWEEP", help="a sweep's folder; several are joined")
    _add_horizon(parser, "each run's own")
    add("--out", type=Path, metavar="DIR", help="build in this new folder, and leave the sweeps as they are")
    _add_metric(parser)
    _add_no_mlflow(parser)


def _paper(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sweeps", nargs="+", type=Path, metavar="SWEEP", help="a sweep's folder, or one run's")
    add("--out", required=True, type=Path, metavar="DIR", help="a folder beside your main .tex file")
    for flag, dest, words in (
        ("--model", "models", "a row, such as: 'GPT-4o' model=a,memory=full"),
        ("--task-set", "task_sets", "a column, such as: WebShop 'path=*/webshop/*'"),
    ):
        words += "; repeat it for each, in order (default: all that there are)"
        add(flag, dest=dest, nargs=2, action="append", default=[], metavar=("NAME", "KEY=VALUE"), help=words)
    add("--where", action="append", default=[], metavar="KEY=VALUE", help="only such runs; may be repeated")
    add("--metrics", metavar="A,B", help="columns of results.csv (default: success_rate,auv)")
    _add_horizon(parser, "a task set's longest")
    add("--width", type=float, default=3.25, metavar="INCHES", help="of the figures (default: 3.25)")


def _show(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_run(parser, "a run's folder, or a sweep's")
    add("task_id", nargs="?", metavar="TASK_ID", help="print this task's episode")
    add("--repeat", type=int, metavar="N", help="only this attempt at a task, counted from 0")
    add("--turns", metavar="A[-B]", help="only this turn of the episode, or these; A- goes on to its end")
    add("--brief", action="store_true", help="one line for each turn")
    add("--prompts", action="store_true", help="also print all that the model was shown")
    add(
        "--ending",
        dest="endings",
        action="append",
        default=[],
        type=str.lower,
        metavar="ENDING",
        help="only episodes that ended so, such as max_turns; may be repeated",
    )
    _add_failed(parser)
    add("--loops", action="store_true", help="only episodes with a loop")
    add(
        "--label",
        dest="labels",
        action="append",
        default=[],
        metavar="NAME=CHOICE",
        help="only episodes that a model labelled so; may be repeated",
    )


def _compare(parser: ArgumentParser) -> None:
    _add_sides(parser, "+")
    add, form = parser.add_argument, parser.add_mutually_exclusive_group()
    _add_horizon(parser, "the longer of the two runs' own")
    form.add_argument("--json", action="store_true", help="print JSON, and nothing else")
    form.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    add(
        "--gate",
        dest="gates",
        action="append",
        default=[],
        metavar="GATE",
        help="exit with 1 unless it holds; may be repeated. METRIC: B is not credibly worse. "
        "METRIC:MARGIN: B is shown to be at most that much worse. 'METRIC>=X' or 'METRIC<=X': a limit on B. "
        "broken_tasks: B does not always fail a task that A always solved",
    )


def _power(parser: ArgumentParser) -> None:
    _add_sides(parser, "*")
    add = parser.add_argument
    add("--rates", nargs=2, metavar=("A", "B"), help="two success rates, in place of a pilot")
    add("--disagreement", metavar="SHARE", help="with --rates: the share of tasks that only one side solves")
    add("--metric", default="success_rate", help="such as auv or cost_usd (default: success_rate)")
    add("--effect", metavar="X", help="the true difference to show, such as 0.05 (default: the pilot's)")
    add(
        "--margin", metavar="X", help="plan for --gate METRIC:X, with agents that are equal or --effect apart"
    )
    add("--power", default="0.8", metavar="CHANCE", help="the chance of showing it (default: 0.8)")
    add("--cost", type=float, metavar="USD", help="of one episode (default: the pilot's)")


def _fork(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_run(parser)
    add("--at", required=True, metavar="TURN", help="the turns to keep, or first-loop")
    _add_overrides(parser, "remedy=loop_breaker")


def _replay(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_sweep(parser)
    add("--trust", action="store_true", help="run the code and the agent that it names")


def _rerun(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_sweep(parser)
    _add_overrides(parser, "model.base_url=URL")
    add("--trust", action="store_true", help="run its code, and call the servers that it names")


def _analyze(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a log, a folder or mlflow:EXPERIMENT; each becomes a run",
    )
    _add_out(parser)
    add("--format", help="such as swe-agent, or module:object for a reader of yours (default: by content)")
    add(
        "--map",
        dest="mappings",
        nargs="+",
        action="extend",
        default=[],
        metavar="OURS=THEIRS",
        help="your names for the columns of a table of steps, or task_id=ATTRIBUTE for traces",
    )
    add(
        "--tool",
        dest="tools",
        action="append",
        default=[],
        metavar="NAME=EFFECT",
        help="what a tool of yours does, such as 'save_*=edit'; may be repeated",
    )
    add("--scorer", metavar="NAME", help="the score that is the verdict, where a log has several")
    add("--per-request", action="store_true", help="make each request by the person an episode")
    add(
        "--verdicts",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="which tasks were solved; once, or once for each PATH (default: found beside the logs)",
    )
    _add_horizon(parser, "the longest episode")
    add(
        "--task-set",
        metavar="NAME",
        help="the benchmark that all of these logs are of (default: by task ids)",
    )
    _add_metric(parser)
    add("--screen-threshold", type=float, metavar="X", help="how far screenshots of one state may differ")
    _add_no_mlflow(parser)
    add("--n-jobs", type=int, default=2, metavar="N", help="workers; -1 for one a core (default: 2)")


def _gateway(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_overrides(parser, "model=openai/gpt-4o-mini memory=mask")
    _add_out(parser)
    add("--port", type=int, default=0, metavar="N", help="default: a free one")
    add("--host", default="127.0.0.1", help="the address to listen on (default: this machine alone)")
    add("--token", metavar="T", help="the API key that agents must send (default: a new one, printed)")


def _verdicts(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_run(parser, "the run's folder, or a sweep of one run")
    add("file", type=Path, metavar="FILE", help="a table of task_id and success")
    _add_no_mlflow(parser)


def _label(parser: ArgumentParser) -> None:
    add, verdict = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    _add_run(parser, "the run's folder, or a sweep of one run")
    _add_overrides(parser, "model=openai/gpt-4o-mini max_sweep_cost=5")
    add("--question", metavar="TEXT", help="your own, or why_failed, request_met or explains_giving_up")
    add("--choices", metavar="A,B,C", help="the answers to choose from (default: yes,no)")
    add("--name", help="of the labels (default: the question's first words); alone, picks stored ones")
    add("--better", metavar="CHOICE", help="the answer of which more is better, for compare and its gates")
    _add_failed(parser)
    add("--limit", type=int, metavar="N", help="only a random sample of N episodes, drawn by seed")
    add("--max-chars", type=int, default=60_000, metavar="N", help="of a transcript (default: 60000)")
    add("--dry-run", action="store_true", help="estimate the cost, and call nothing")
    add("--unquoted", choices=["ignore", "count"], help="answers with no true quotation (default: ignore)")
    verdict("--as-verdict", metavar="CHOICE", help="this answer is a success, where there is no verdict")
    verdict("--no-verdict", action="store_true", help="take --as-verdict back")
    add("--check", type=Path, metavar="FILE", help="your own labels for some episodes: task_id and label")
    add("--remove", action="store_true", help="delete the labels called --name")
    _add_no_mlflow(parser)


def _export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _add_run(parser)
    add("--format", required=True, choices=["atif", "table"])
    add("--out", required=True, type=Path, metavar="PATH", help="where to write")


def _add_sides(parser: ArgumentParser, count: str) -> None:
    parser.add_argument(
        "sides",
        nargs=count,
        metavar="SIDE",
        help="A, then B: two runs, two sweeps, or a sweep and two settings such as model=a model=b",
    )
    parser.add_argument(
        "--where", action="append", default=[], metavar="KEY=VALUE", help="only such runs, on both sides"
    )


def _add_metric(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        dest="metrics",
        action="append",
        default=[],
        metavar="MODULE.NAME",
        help="score each episode with this function or CustomMetric of yours; may be repeated",
    )


def _add_run(parser: ArgumentParser, words: str = "the run's folder") -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help=words)


def _add_sweep(parser: ArgumentParser) -> None:
    parser.add_argument("sweep", type=Path, help="a sweep's folder, or one run's")


def _add_overrides(parser: ArgumentParser, example: str) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=f"such as {example}")


def _add_out(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="becomes a sweep's folder")


def _add_horizon(parser: ArgumentParser, default: str) -> None:
    words = f"the turns that AUV covers (default: {default})"
    parser.add_argument("--horizon", type=int, metavar="N", help=words)


def _add_failed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--failed", action="store_true", help="only episodes that were scored, and not solved"
    )


def _add_no_mlflow(parser: ArgumentParser) -> None:
    parser.add_argument("--no-mlflow", dest="mlflow", action="store_false", help="only write the files")
