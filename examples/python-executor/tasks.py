"""Usage: CARILLON_SECRET=... python3 tasks.py SCHEDULER_URL"""

import os
import sys

from executor import Executor


def add(run):
    run.log(f"Adding {len(run.data['numbers'])} numbers")
    return sum(run.data["numbers"])


def wait(run):
    run.log("Waiting")
    run.stopping.wait(run.data["seconds"])


Executor({"add": add, "wait": wait}, pool="python", secret=os.environ["CARILLON_SECRET"]).serve(sys.argv[1])
