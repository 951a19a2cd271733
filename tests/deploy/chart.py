"""Renders the Helm chart, and reads its objects as Kubernetes would."""

import json
import os
import re
import shutil
import subprocess

import yaml

from tests.deploy.network import REPO
from tests.servers import missing

CHART = REPO / "deploy/helm/olaf"
WORKLOADS = ("StatefulSet", "Deployment", "Job")
ROLE = "app.kubernetes.io/component"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def helm(*arguments, **values):
    program = shutil.which("helm") or missing("`helm` on PATH")
    return subprocess.run(
        [program, *arguments, CHART, "--values=-"],
        input=json.dumps(values, ensure_ascii=False).replace("\ufeff", "\\ufeff"),
        env=os.environ | {"KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
    )


def render(release="run", **values):
    done = helm("template", release, **values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.load_all(done.stdout, _LOADER) if each]


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def workload(objects, role):
    """That of the first job."""
    return next(w for w in of_kind(objects, *WORKLOADS) if w["metadata"]["labels"][ROLE] == role)


def pod_spec(objects, role):
    return workload(objects, role)["spec"]["template"]["spec"]


def selects(wanted, labels):
    return wanted.items() <= labels.items()


def expanded(text, variables):
    """`$$` is a dollar, and `$(NAME)` a variable if there is one."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", text)


def permissions(objects, direction):
    """Each as the policy's role, its peer's role (None for anyone), a protocol and a port."""
    side = {"ingress": "from", "egress": "to"}[direction]
    return {
        (policy["spec"]["podSelector"]["matchLabels"][ROLE], _role(peer), p["protocol"], number)
        for policy in of_kind(objects, "NetworkPolicy")
        for rule in policy["spec"][direction] or []
        for peer in rule.get(side, [None])
        for p in rule["ports"]
        for number in range(p["port"], p.get("endPort", p["port"]) + 1)
    }


def _role(peer):
    if peer is None:
        return None
    return peer["podSelector"]["matchLabels"][ROLE] if "podSelector" in peer else "scraper"
