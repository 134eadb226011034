"""The recipe for a Space in docs/app.md, followed in a new environment."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from browser import Visitor, chromium, needs_browser

from hf_instructts.app.examples import EXAMPLES

ROOT = Path(__file__).parents[1]
SOURCES = ("pyproject.toml", "README.md", "LICENSE", "instructts_cli.py")


@pytest.mark.slow
@needs_browser
def test_the_recipe_gives_a_working_app(tmp_path):
    recipe = (ROOT / "docs/app.md").read_text(encoding="utf-8").split("## As a Space")[1]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL))
    settings = next(yaml.safe_load_all(blocks["yaml"]))
    source, space = tmp_path / "source", tmp_path / "space"
    shutil.copytree(ROOT / "hf_instructts", source / "hf_instructts")
    for name in SOURCES:
        shutil.copy(ROOT / name, source)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = partial(subprocess.run, check=True, env=environment)
    run([sys.executable, "-m", "venv", tmp_path / "venv"])
    python = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    run([python, "-m", "pip", "wheel", "--quiet", "--no-deps", ".", "--wheel-dir", space], cwd=source)
    (space / settings["app_file"]).write_text(blocks["python"])

    # A loopback server stands in for the Space's own files.
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=space)) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        wheel = f"http://127.0.0.1:{files.server_port}/{next(space.glob('*.whl')).name}"
        (space / "requirements.txt").write_text(re.sub(r"https://\S+", wheel, blocks["text"]))
        install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"]
        run([*install, f"gradio=={settings['sdk_version']}", "--requirement", space / "requirements.txt"])
        files.shutdown()

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment |= {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
    command = [python, "-u", settings["app_file"]]
    with subprocess.Popen(command, cwd=space, env=environment, stdout=subprocess.PIPE, text=True) as app:
        try:
            assert any(f":{port}" in line for line in app.stdout), "the app stopped"
            sales = next(iter(EXAMPLES.values()))().sales
            with chromium() as browser:
                visitor = Visitor(browser, f"http://127.0.0.1:{port}/")
                visitor.ask("Add 100").sees(sales, sales + 100)
                assert visitor.table().sales.tolist() == (sales + 100).tolist()
                visitor.leave()
        finally:
            app.terminate()
    shutil.rmtree(tmp_path / "venv")  # gigabytes, which pytest would keep
