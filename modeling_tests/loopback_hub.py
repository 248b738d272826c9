"""As much of the Hub's HTTP interface as the real client needs to upload and download, on 127.0.0.1."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_loopback"


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return f"{self.commits:040x}"


class LoopbackHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # by ("model" or "space", id)
        self.drop_commits = self.is_free = False


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), "Content_Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), urlsplit(self.path).path
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            is_bad = re.search(r"^license: .*[A-Z]", json.loads(body)["content"], re.MULTILINE)
            return self.reply({"errors": [{"message": '"license" is unknown'}]}, 400) if is_bad else self.reply({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        kind, name, action = re.fullmatch(r"/api/(model|space)s/([^/]+/[^/]+)/(\w+)/main", path).groups()
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.reply({"files": [{**f, "uploadMode": "regular", "shouldIgnore": False} for f in files]})
        return None if self.server.drop_commits else self.commit(self.server.repos[kind, name], name, body)

    def create(self, request):
        if request["organization"] != "me":
            return self.reply({"error": "You have no rights under this namespace"}, 403)
        if self.server.is_free and request.get("sdk") == "gradio":
            return self.reply({"error": "Payment required"}, 402)
        key = (request.get("type", "model"), f"me/{request['name']}")
        status = 409 if key in self.server.repos else 200
        self.server.repos.setdefault(key, Repo(request.get("visibility") == "private"))
        return self.reply({"url": f"{self.server.url}/{'spaces/' * (key[0] == 'space')}{key[1]}"}, status)

    def commit(self, repo, name, body):
        for entry in map(json.loads, body.splitlines()):
            if entry["key"] == "file":
                repo.files[entry["value"]["path"]] = base64.b64decode(entry["value"]["content"])
            elif entry["key"] == "deletedFile":
                del repo.files[entry["value"]["path"]]
        repo.commits += 1
        self.reply({"commitOid": repo.sha, "commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}"})

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if path == "/api/whoami-v2":
            return self.reply({"name": "me"})
        api = re.fullmatch(r"/api/(model|space)s/([^/]+/[^/]+)(.*)", path)
        file = re.fullmatch(r"/(?:(space)s/)?([^/]+/[^/]+)/resolve/(?:main|[0-9a-f]{40})/(.*)", path)
        kind, name, rest = (api or file).groups() if api or file else (None, None, None)
        repo = self.server.repos.get((kind or "model", name))
        if repo is None:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        if file and rest in repo.files:
            return self.reply(repo.files[rest], ETag=hashlib.sha1(repo.files[rest]).hexdigest(), X_Repo_Commit=repo.sha)
        if api and not rest.startswith("/tree"):
            siblings = [{"rfilename": filename} for filename in repo.files]
            return self.reply({"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings})
        if api and rest.count("/") == 2:
            return self.reply([{"type": "file", "path": n, "size": len(b), "oid": "0"} for n, b in repo.files.items()])
        return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=repo.sha)

    do_HEAD = do_GET
