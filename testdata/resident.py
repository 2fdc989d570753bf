#!/usr/bin/env python3
"""A resident handler that runs each job's payload as Python. The files start-NAME and exit-NAME have what it runs first and last."""
import json
import os
import subprocess  # noqa: F401, for the jobs
import sys
import time

os.chdir(os.environ["LEDGER_DIR"])
name = os.path.basename(sys.argv[0])
pool = os.fdopen(int(os.environ["QUEUETY_FD"]), "w", buffering=1)
kept = []


def say(**line):
    print(json.dumps(line), file=pool)


def note(file, text):
    with open(file, "a") as notes:
        print(text, file=notes)


def wait_for(file):
    while not os.path.exists(file):
        time.sleep(0.005)


def run(file):
    if os.path.exists(file):
        exec(open(file).read())


note("starts", os.getpid())
run("start-" + name)
for line in sys.stdin:
    job = json.loads(line)
    note(f"job{job['id']}", os.getpid())
    exec(job["payload"]["run"])
run("exit-" + name)
