"""As much of the Hub's HTTP interface as its client needs to push and pull, on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN, USER = "hf_stand_in", "me"
_REPO = r"([^/]+/[^/]+)"


@dataclass
class Repository:
    private: bool
    files: dict[str, bytes] = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(repr((self.commits, self.files)).encode()).hexdigest()


class HubStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.large_files = {}
        self.requests = []
        self.hang_up_on = None  # part of a path


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.logged_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((self.command, path))
        if self.server.hang_up_on and self.server.hang_up_on in path:
            return None
        if self.command == "POST" and not self.logged_in:
            return self.refuse(401, "Invalid credentials in Authorization header")
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        if path == "/api/validate-yaml":
            return self.reply({})
        if self.command == "PUT":
            self.server.large_files[hashlib.sha256(self.body).hexdigest()] = self.body
            return self.reply({})
        routes = {
            rf"/api/models/{_REPO}(?:/revision/.+)?": self.describe,
            rf"/api/models/{_REPO}/tree/[^/]+(/.+)?": self.list_files,
            rf"/api/models/{_REPO}/preupload/main": self.preupload,
            rf"/api/models/{_REPO}/commit/main": self.commit,
            rf"/{_REPO}\.git/info/lfs/objects/batch": self.large_file_addresses,
            rf"/{_REPO}/resolve/[^/]+/(.+)": self.download,
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, path):
                self.repo_id, *rest = match.groups()
                repository = self.server.repositories.get(self.repo_id)
                if repository is None or (repository.private and not self.logged_in):
                    return self.refuse(404 if self.logged_in else 401, "Repository not found", "RepoNotFound")
                return route(repository, *rest)
        return self.refuse(404, "No such route")

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def create(self, request):
        if request["organization"] not in (None, USER):
            return self.refuse(403, "You don't have the rights to create a model under this namespace")
        repo_id = f"{USER}/{request['name']}"
        status = 409 if repo_id in self.server.repositories else 200
        private = bool(request.get("private")) or request.get("visibility") == "private"
        self.server.repositories.setdefault(repo_id, Repository(private))
        return self.reply({"url": f"{self.server.url}/{repo_id}"}, status)

    def describe(self, repository):
        siblings = [{"rfilename": name} for name in repository.files]
        self.reply({"id": self.repo_id, "sha": repository.sha, "private": repository.private, "siblings": siblings})

    def list_files(self, repository, folder):
        if folder:
            return self.refuse(404, "No such folder", "EntryNotFound")
        return self.reply(
            [
                {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for name, content in repository.files.items()
            ]
        )

    def preupload(self, repository):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".bin")) else "regular" for path in paths}
        self.reply({"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths]})

    def large_file_addresses(self, repository):
        upload = {"actions": {"upload": {"href": f"{self.server.url}/large"}}}
        self.reply({"objects": [each | upload for each in json.loads(self.body)["objects"]]})

    def commit(self, repository):
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                repository.files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                repository.files[value["path"]] = self.server.large_files[value["oid"]]
            elif kind == "deletedFile":
                del repository.files[value["path"]]
        repository.commits += 1
        url = f"{self.server.url}/{self.repo_id}/commit/{repository.sha}"
        self.reply({"commitUrl": url, "commitOid": repository.sha})

    def download(self, repository, name):
        headers = {"X-Repo-Commit": repository.sha}
        if name not in repository.files:
            return self.reply({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        content = repository.files[name]
        return self.reply(content, headers=headers | {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'})

    def refuse(self, status, message, code=""):
        self.reply({"error": message}, status, {"X-Error-Message": message, "X-Error-Code": code})

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
