"""What the doctor has to say."""

from typing import Literal

from pydantic import BaseModel

Status = Literal["ok", "note", "fail"]
"""A note is about something that only some commands need."""


class Finding(BaseModel, frozen=True):
    check: str
    """A fixed word for what was looked at, such as `mtu`."""
    status: Status
    where: str | None = None
    """The node or interface, if it is about one."""
    detail: str
    fix: str | None = None


def ok(check: str, detail: str, where: str | None = None) -> Finding:
    return Finding(check=check, status="ok", where=where, detail=detail)


def note(check: str, detail: str, fix: str | None = None) -> Finding:
    return Finding(check=check, status="note", detail=detail, fix=fix)


def fail(check: str, where: str | None, detail: str, fix: str) -> Finding:
    return Finding(check=check, status="fail", where=where, detail=detail, fix=fix)


def is_healthy(findings: list[Finding]) -> bool:
    return all(finding.status != "fail" for finding in findings)


def describe(findings: list[Finding]) -> str:
    lines = []
    for finding in findings:
        status = "FAIL" if finding.status == "fail" else finding.status
        lines.append(f"{status:<5} {finding.check:<9} {finding.detail}")
        lines += [f"{'':<15} -> {finding.fix}"] if finding.fix else []
    return "\n".join(lines)
