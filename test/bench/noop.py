#!/usr/bin/env python3
"""A resident handler that does nothing."""
import json
import os
import sys

pool = os.fdopen(int(os.environ["QUEUETY_FD"]), "w", buffering=1)
for line in sys.stdin:
    print(json.dumps({"id": json.loads(line)["id"], "done": True}), file=pool)
