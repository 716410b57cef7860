"""`sluice console` in a process of its own."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from streams.dev.process import Child
from tests.support.broker import wait_for
from tests.support.commands import SLUICE, json_lines


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Console(Child):
    def __init__(self, log, *arguments, port=0, env=None):
        command = [*SLUICE, "console", "--http-port", str(port), *map(str, arguments)]
        super().__init__(command, log, os.environ | (env or {}))
        self.url = wait_for(self._announced, "the console to serve")[0]["url"]
        self.port = urlsplit(self.url).port

    def _announced(self):
        assert self.running, self.log.read_text()
        return [line for line in json_lines(self.log.read_text()) if "url" in line]

    def request(self, path, method="GET", **headers):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return Reply(response.status, dict(response.headers), response.read())

    def ask(self, route, **parameters):
        """The API's answer, once it has loaded."""

        def loaded():
            reply = self.request(f"/api/v1/{route}?{urlencode(parameters)}")
            return reply.status != 202 and reply

        return wait_for(loaded, f"{route} to load")

    def get(self, route, **parameters):
        reply = self.ask(route, **parameters)
        assert reply.status == 200, reply.body
        return reply.json

    def link(self, cluster, screen="overview", **parameters):
        query = f"?{urlencode(parameters)}" if parameters else ""
        return f"{self.url}/#/{quote(cluster, safe='')}/{screen}{query}"
