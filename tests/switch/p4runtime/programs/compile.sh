#!/bin/sh
# Recompiles entities.p4. Source positions are dropped, since they name this machine's paths.
set -eu
cd "$(dirname "$0")"
p4c-bm2-ss entities.p4 -o entities.json --p4runtime-files entities.txtpb
python3 - <<'PYTHON'
import json, pathlib
path = pathlib.Path("entities.json")
strip = lambda node: {key: value for key, value in node.items() if key != "source_info"}
path.write_text(json.dumps(json.loads(path.read_text(), object_hook=strip)) + "\n")
PYTHON
