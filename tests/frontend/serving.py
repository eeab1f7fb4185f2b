"""A real `thenar serve` on loopback, for tests."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import psutil

TOKEN = "token-of-the-tests"


@dataclass
class Running:
    process: subprocess.Popen
    url: str
    client: httpx.Client

    def post(self, method, **params):
        return self.client.post(f"/v1/{method}", content=json.dumps(params))

    def result(self, method, **params):
        response = self.post(method, **params)
        assert response.status_code == 200, response.text
        return response.json()

    def metric(self, name):
        lines = self.client.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def decoders(self):
        return psutil.Process(self.process.pid).children()


@contextmanager
def running_server(*options, token=TOKEN, log=None, verify=True):
    command = [sys.executable, "-m", "thenar", "serve", "--port", "0", "--json", "--threads", "1"]
    environment = os.environ | {"THENAR_TOKEN": token}
    with subprocess.Popen(
        [*command, *map(str, options)], env=environment, stdout=subprocess.PIPE, stderr=log
    ) as process:
        try:
            facts = json.loads(process.stdout.readline())
            assert ("token" in facts) == (not token)
            headers = {"Authorization": f"Bearer {token or facts['token']}"}
            with httpx.Client(
                base_url=facts["url"], headers=headers, timeout=120, trust_env=False, verify=verify
            ) as client:
                yield Running(process, facts["url"], client)
        finally:
            process.kill()
