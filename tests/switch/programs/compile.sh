#!/bin/sh
# Compiles the named programs, or all of them, to JSON without source locations.
set -eu
cd "$(dirname "$0")"
[ $# -gt 0 ] || set -- *.p4
for source in "$@"; do
    target="${source%.p4}.json"
    p4c-bm2-ss --Wdisable=uninitialized_use -o "$target" "$source"
    python3 - "$target" <<'PYTHON'
import json, pathlib, sys
path = pathlib.Path(sys.argv[1])
strip = lambda pairs: {key: value for key, value in pairs if key != "source_info"}
program = json.loads(path.read_text(), object_pairs_hook=strip)
path.write_text(json.dumps(program, separators=(",", ":")) + "\n")
PYTHON
done
