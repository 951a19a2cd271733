# One image for every role of OLAF. Build it from the top of the repository.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ethtool iproute2 \
    && rm -rf /var/lib/apt/lists/*

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

# PyPI's torch brings gigabytes of CUDA. PyTorch's own index has one for the CPU, but not the
# pinned versions of its dependencies, which the next step installs.
COPY requirements-dev.txt /opt/pins.txt
RUN pip install --constraint /opt/pins.txt --no-deps \
    --index-url https://download.pytorch.org/whl/cpu torch
RUN --mount=type=bind,target=/source pip install --constraint /opt/pins.txt "/source[redis,s3]"

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home olaf && mkdir -p /olaf/run && chown olaf /olaf/run
WORKDIR /olaf
COPY deploy deploy
USER olaf
CMD ["olaf", "--help"]
