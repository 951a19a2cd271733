"""Asks a role's HTTP endpoint."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection


def get(address, path, connection=None):
    with closing(connection or HTTPConnection(address, timeout=60)) as open_connection:
        open_connection.request("GET", path)
        response = open_connection.getresponse()
        return response.status, response.read().decode()


def samples(address):
    return parsed(get(address, "/metrics")[1])


def parsed(text):
    """Samples by their names and labels, as they are written."""
    pairs = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def targets(run):
    """The address of each role that a run's folder names."""
    groups = [json.loads(path.read_text())[0] for path in run.glob("targets/*.olaf.json")]
    return {group["labels"]["instance"]: group["targets"][0] for group in groups}


def until(condition):
    """It has no limit but the test's own."""
    while not (result := condition()):
        time.sleep(0.2)
    return result
