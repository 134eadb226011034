"""A stand-in for the Hugging Face Hub on a loopback port, with as much of its API as the real clients use here."""

import base64
import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

REPO = r"(?P<repo>[^/]+/[^/]+?)"
KIND = r"(?P<kind>models|datasets)"
REVISION = r"(?P<revision>refs/pr/\d+|[^/]+)"


def commit_of(files):
    return digest(repr([(path, digest(data)) for path, data in files.items()]).encode())


def digest(data, algorithm="sha1"):
    return hashlib.new(algorithm, data).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs = {}, {}  # files by path, by (kind, id); and large files by hash
        self.branches = {}  # the files of all but main, by (kind, id, branch)
        self.tokens = {}  # the token that a private repo needs, by id
        self.requests, self.is_down = {}, False  # the paths asked for, by phase: see `Handler.start_phase`
        self.phase = self.requests[""] = []

    def publish(self, repo, folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        self.repos["models", repo] = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

    def environment(self, home):
        """For a process that knows no other Hub and has an empty cache."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_") and name != "CI"}
        local = {"HF_HUB_DISABLE_XET": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}  # these would go to other hosts
        return inherited | local | {"HF_ENDPOINT": self.url, "HF_TOKEN": "hf_test", "HF_HOME": str(home)}


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith("/phase/"):
            return self.start_phase(self.path.removeprefix("/phase/"))
        self.server.phase.append(self.path)
        if self.server.is_down:
            return None  # which drops the connection
        routes = {
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda: self.reply({}),
            "/blobs/(?P<oid>.+)": self.put_blob,
            rf"/datasets/{REPO}\.git/info/lfs/objects/batch": self.offer_blobs,
            f"/api/{KIND}/{REPO}/preupload/.+": self.preupload,
            f"/api/{KIND}/{REPO}/commit/{REVISION}": self.commit,
            f"/api/{KIND}/{REPO}/branch/(?P<name>.+)": self.branch,
            f"/api/{KIND}/{REPO}/paths-info/{REVISION}": self.paths_info,
            f"/api/{KIND}/{REPO}/tree/{REVISION}/?(?P<folder>.*)": self.tree,
            f"/api/{KIND}/{REPO}(/revision/{REVISION})?": self.info,
            f"(/{KIND})?/{REPO}/resolve/{REVISION}/(?P<path>.+)": self.download,
        }
        for pattern, answer in routes.items():
            if match := re.fullmatch(pattern, unquote(urlsplit(self.path).path)):
                fields = match.groupdict()
                if "kind" in fields:
                    self.id = fields.pop("kind") or "models", fields.pop("repo")
                    token = self.server.tokens.get(self.id[1], "")
                    if self.id not in self.server.repos or token not in self.headers.get("Authorization", ""):
                        return self.reply({}, 404, X_Error_Code="RepoNotFound")
                    if not self.check_out(fields.pop("revision", None) or "main"):
                        return self.reply({}, 404, X_Error_Code="RevisionNotFound")
                return answer(**fields)
        return self.reply({}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def start_phase(self, name):
        """Not the Hub's: a client names what it does next. In a phase called `offline...` nothing is answered."""
        self.server.phase = self.server.requests[name] = []
        self.server.is_down = name.startswith("offline")
        self.reply({})

    def check_out(self, revision):
        """Find the files of a branch or a commit. A commit that is no branch's latest counts as main's."""
        versions = {key[2]: files for key, files in self.server.branches.items() if key[:2] == self.id}
        versions["main"] = self.server.repos[self.id]
        if re.fullmatch("[0-9a-f]{40}", revision):
            self.files = {commit_of(files): files for files in versions.values()}.get(revision, versions["main"])
            self.sha = revision
        elif revision in versions:
            self.files, self.sha = versions[revision], commit_of(versions[revision])
        else:
            return False
        return True

    def branch(self, name):
        self.server.branches.setdefault((*self.id, name), dict(self.files))
        self.reply({})

    def create(self):
        asked = json.loads(self.body)
        kind, repo = f"{asked.get('type') or 'model'}s", f"{asked.get('organization') or 'me'}/{asked['name']}"
        self.server.repos.setdefault((kind, repo), {})
        self.reply({"url": f"{self.server.url}/{'datasets/' if kind == 'datasets' else ''}{repo}"})

    def preupload(self):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = ["lfs" if path.endswith(".parquet") else "regular" for path in paths]
        files = [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in zip(paths, modes, strict=True)]
        self.reply({"files": files})

    def offer_blobs(self, repo):
        objects = json.loads(self.body)["objects"]
        upload = [
            blob | {"actions": {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}} for blob in objects
        ]
        self.reply({"objects": upload})

    def put_blob(self, oid):
        self.server.blobs[oid] = self.body
        self.reply({})

    def commit(self):
        answer = {"commitUrl": f"{self.server.url}/{self.id[1]}/commit/{self.sha}", "commitOid": self.sha}
        if "create_pr=1" in self.path:
            self.files = self.server.branches[*self.id, "refs/pr/1"] = dict(self.files)
            answer["pullRequestUrl"] = f"{self.server.url}/{self.id[1]}/discussions/1"
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                self.files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del self.files[value["path"]]
        self.reply(answer)

    def info(self):
        self.reply({"id": self.id[1], "sha": self.sha, "siblings": [{"rfilename": path} for path in self.files]})

    def paths_info(self):
        entries = []
        for path in parse_qs(self.body.decode())["paths"]:
            if path in self.files:
                entries.append({"type": "file", "path": path, "size": len(self.files[path]), "oid": self.sha})
            elif any(name.startswith(f"{path}/") for name in self.files):
                entries.append({"type": "directory", "path": path, "oid": self.sha})
        self.reply(entries)

    def tree(self, folder):
        prefix, entries = f"{folder}/".lstrip("/"), {}
        for path, data in self.files.items():
            if path.startswith(prefix):
                first, nested, _ = path.removeprefix(prefix).partition("/")
                if nested:
                    entries[first] = {"type": "directory", "path": prefix + first, "oid": self.sha}
                if not nested or "recursive=true" in self.path.lower():
                    entries[path] = {"type": "file", "path": path, "size": len(data), "oid": digest(data)}
        if folder and not entries:
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        return self.reply(list(entries.values()))

    def download(self, path):
        if path not in self.files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.sha)
        return self.reply(self.files[path], ETag=f'"{digest(self.files[path])}"', X_Repo_Commit=self.sha)
