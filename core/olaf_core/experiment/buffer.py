"""The settings of the experience buffer between generators and workers."""

import re

from pydantic import Field, field_validator

from olaf_core.experiment.base import DurationMs, Settings

_URL = re.compile(r"rediss?://([\w.-]+|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?(/\d{0,5})?", re.I)


class BufferSettings(Settings):
    """Where trajectories wait for a worker, when a job has generators."""

    url: str | None = None
    """A Redis or Valkey server, as `redis://HOST:PORT`, or `rediss://` for TLS. By default a
    process of OLAF's holds them in memory."""
    capacity: int = Field(1_000_000, ge=1, le=10**12)
    """The most trajectories that it holds. The oldest make way."""
    max_megabytes: float = Field(1000, gt=0, le=1e7)
    """The most that they may take up."""
    ahead: float = Field(1, gt=0, le=1e6)
    """Generators pause while this many updates' worth of steps wait for each worker."""
    max_age: DurationMs = Field(60_000, ge=1, le=1e9)
    """A trajectory that has waited longer is evicted."""
    max_lag: int = Field(256, ge=0, lt=2**31)
    """A trajectory that was played more versions ago is evicted."""
    redeliver_after: DurationMs = Field(10_000, ge=1, le=1e9)
    """What a worker took goes to another once that worker has been silent for so long."""
    max_deliveries: int = Field(3, ge=1, le=1000)
    """A trajectory is given up once this many workers have failed to learn from it."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        """No message repeats the URL, which may hold a password."""
        if url is None:
            return None
        if "@" in url or "?" in url:
            raise ValueError(
                "the URL may hold no user, password or options, since it is saved with the run; "
                "set OLAF_REDIS_USERNAME and OLAF_REDIS_PASSWORD"
            )
        found = _URL.fullmatch(url.strip())
        if not found or not 0 < int(found["port"] or 1) < 2**16:
            raise ValueError("write it like redis://10.0.0.5:6379, or with rediss:// for TLS")
        return found[0].lower()
