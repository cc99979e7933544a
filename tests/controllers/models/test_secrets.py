import json
from base64 import b64encode

import pytest
from aiohttp import web

from tests.server import failure, wander

pytestmark = pytest.mark.slow

SECRET = "s3cr3t/Value+99"
BASIC = b64encode(f"me:{SECRET}".encode()).decode()


@pytest.mark.parametrize("way", ["key", "url", "header", "typed header"])
def test_a_secret_is_only_in_the_journal_though_the_server_echoes_it(sweep, serve, home, monkeypatch, way):
    def echo(request):
        heard = f"{SECRET} in {dict(server.headers[-1])}"
        match len(server.requests):
            case 2:
                return f"{heard} <action>up</action>"
            case 3:
                return failure(400, heard)
            case 5:
                return web.Response(status=400, text=json.dumps({"detail": heard}).replace("/", "\\/"))
            case 7:
                return failure(400, "x" * 290 + SECRET)
            case 9:
                return failure(401, heard)
        return wander(request)

    server = serve(echo)
    monkeypatch.setenv("MINE", SECRET)
    settings = {
        "key": [*server.settings, "model.api_key_env=MINE"],
        "url": ["model=vllm/x", f"model.base_url='http://me:s3cr3t%2FValue+99@127.0.0.1:{server.port}/v1'"],
        "header": [*server.settings, "+model.headers.X-Gateway=${oc.env:MINE}"],
        "typed header": [*server.settings, f"+model.headers.X-Gateway='{SECRET}'"],
    }[way]
    launched = sweep(*settings, "task=frozenlake", "concurrency=1", f"mlflow.enabled={way == 'url'}")

    assert (launched.status, len(launched.episodes())) == (3, 4)
    sent = {"key": f"Bearer {SECRET}", "url": f"Basic {BASIC}"}.get(way, SECRET)
    assert sent in server.headers[0].values()
    assert (home / "outputs/mlflow.db").exists() == (way == "url")
    files = [path for path in (home / "outputs").rglob("*") if path.is_file()]
    stored = [path.read_bytes() for path in files if "journal" not in path.parts]
    for content in [*stored, launched.out.encode(), launched.err.encode()]:
        assert b"s3cr3t" not in content
        assert BASIC.encode() not in content
