"""`tidegauge ui`: MLflow's own interface on the results."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import webbrowser
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Annotated

from tidegauge.pipeline.commands import Arg
from tidegauge.pipeline.processes import mlflow_environment, terminate_like_ctrl_c
from tidegauge.pipeline.tracking.artifacts import follow_move
from tidegauge.pipeline.tracking.protocol import runs_page
from tidegauge.pipeline.views.terminal import say
from tidegauge.tasks.common.errors import UserError

HOST = "127.0.0.1"
USUAL_PORT = 5000


def ui(
    folder: Annotated[Path | None, Arg("FOLDER", "an output_dir or a sweep (default: outputs)")] = None,
    port: Annotated[int | None, Arg("--port N", "default: 5000, or a free one")] = None,
    browser: Annotated[bool, Arg("--no-browser", "only print the link")] = True,
) -> None:
    """Open MLflow on the results, on 127.0.0.1."""
    database = _database(folder)
    port = _free_port(port)
    link = runs_page(f"http://{HOST}:{port}", _latest_experiment(database))
    with suppress(sqlite3.OperationalError):  # A store that is read-only can still be looked at.
        follow_move(database)
    command = [sys.executable, "-P", "-m", "mlflow", "server"]
    command += ("--workers=1", "--uvicorn-opts=--log-level=warning")
    command += (f"--host={HOST}", f"--port={port}", f"--backend-store-uri=sqlite:///{database}")
    # Its job runner starts a dozen processes that viewing has no use for.
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | mlflow_environment()
    say(f"Starting MLflow on {database} ...")
    with terminate_like_ctrl_c(), suppress(KeyboardInterrupt):
        server = subprocess.Popen(
            command,
            cwd=database.parent,
            env=environment,
            stdout=2,  # Standard output is for the link alone.
            start_new_session=True,
        )
        try:
            while not _answers(port):
                if server.poll() is not None:
                    raise UserError("MLflow's server did not start; its own words are above.")
                time.sleep(0.2)
            say(f"{link}\nCtrl-C stops it.", stderr=False)
            if browser:
                webbrowser.open(link)
            server.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def _database(folder: Path | None) -> Path:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if folder is None and uri.startswith("sqlite:///"):
        places = [Path(uri.removeprefix("sqlite:///"))]
    elif folder is None and uri:
        raise UserError(
            "MLFLOW_TRACKING_URI sends runs to another store. Open that, or name an output folder."
        )
    else:
        folder = folder or Path("outputs")
        places = [folder, folder / "mlflow.db"]
        if (folder / "runs").is_dir():
            places.append(folder.parent / "mlflow.db")
    if database := next((place for place in places if place.is_file()), None):
        return database.absolute()
    raise UserError(f"No mlflow.db in {folder or places[0].parent}. Run a sweep, or name its output_dir.")


def _latest_experiment(database: Path) -> str:
    """Read directly, which spares importing MLflow a second time."""
    try:
        with closing(sqlite3.connect(database)) as connection:
            row = connection.execute("SELECT experiment_id FROM runs ORDER BY start_time DESC").fetchone()
    except sqlite3.Error as error:
        raise UserError(f"{database} cannot be read as an MLflow store: {error}.") from error
    return str(row[0]) if row else "0"


def _free_port(asked: int | None) -> int:
    for port in [USUAL_PORT, 0] if asked is None else [asked]:
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise UserError(f"Port {asked} is not free. Choose another with --port.")


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
