"""`ask_status.py ADDRESS`: answers each line of input with the server's status, or a blank line."""

import sys

from olaf_core.server_api import ServerClient, ServerUnreachableError

if __name__ == "__main__":
    server = ServerClient(sys.argv[1])
    for _ in sys.stdin:
        try:
            print(server.status().model_dump_json())
        except ServerUnreachableError:
            print()
