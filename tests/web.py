"""A client that checks every answer against the server's own OpenAPI document."""

import re

import jsonschema
import requests

from tests.integration.pipeline import read_until


class Client:
    def __init__(self, process, token=None):
        self.process, self.session = process, requests.Session()
        self.session.trust_env = False
        self.url = "http://127.0.0.1:" + read_until(process, "dashboard and API at").rpartition(":")[2].strip()
        self.document = self.session.get(f"{self.url}/openapi.json").json()
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"

    def __call__(self, request, body=None, status=200, **options):
        method, path = request.split()
        response = self.session.request(method, self.url + path, json=body, **options)
        assert response.status_code == status, response.text
        if response.headers["Content-Type"].startswith("text/"):
            return response.text
        for route, methods in self.document["paths"].items():
            if re.fullmatch(route.replace("{id}", ".+"), path.partition("?")[0]) and method.lower() in methods:
                answers = methods[method.lower()]["responses"]
                if content := answers.get(str(status), answers["default"]).get("content"):
                    schema = content["application/json"]["schema"] | {"components": self.document["components"]}
                    jsonschema.Draft202012Validator(schema).validate(response.json())
        return response.json()

    def metrics(self):
        lines = (line.rpartition(" ") for line in self("GET /metrics").splitlines() if not line.startswith("#"))
        return {name: float(value) for name, _, value in lines}
