"""A Carillon executor on Python's standard library, following docs/internals/protocol.md. Each task runs on a thread."""

import json
import os
import secrets
import signal
import socket
import sys
import threading
import time
import traceback
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from link import Link, Tunnel, parse_address


def milliseconds_since(moment):
    return int((time.monotonic() - moment) * 1000)


class Shard:
    def __init__(self):
        self.epoch, self.node, self.serial, self.link = -1, None, -1, None
        self.runs = {}  # by fence, until acknowledged


class Run:
    """What a task is given. A long task should watch `stopping`, which is set on timeout and cancellation."""

    def __init__(self, shard, dispatch):
        self.shard, self.dispatch = shard, dispatch
        self.id, self.attempt, self.data = dispatch["id"], dispatch["attempt"], dispatch.get("data", {})
        self.stopping = threading.Event()
        self.started = self.ended = self.stop_reason = self.result = None
        self.lines = []

    def log(self, text):
        if len(self.lines) < 100:
            self.lines.append([milliseconds_since(self.started), "info", str(text)[:300]])
        elif len(self.lines) == 100:
            self.lines.append([milliseconds_since(self.started), "warn", "[cut]"])

    def stop(self, reason):
        self.stop_reason = self.stop_reason or reason
        self.stopping.set()

    def status(self):
        ran_for = milliseconds_since(self.started) if self.started else 0
        return {key: self.dispatch[key] for key in ("id", "shard", "fence")} | {"ranFor": ran_for, "log": self.lines[:]}


class Executor:
    def __init__(self, tasks, pool, secret, cluster="default", concurrency=10):
        self.tasks, self.pool, self.cluster, self.concurrency = tasks, pool, cluster, concurrency
        self.secrets = [each.strip() for each in secret.split(",")]
        self.id = f"{socket.gethostname()[-51:]}_{secrets.token_hex(6)}"
        self.lock = threading.RLock()  # guards all that follows
        self.stores = defaultdict(lambda: defaultdict(Shard))
        self.links = {}  # by the listener's instance, or the tunnel's id
        self.listed, self.dialling = [], set()
        self.draining = False
        self.threads = ThreadPoolExecutor(concurrency)

    def serve(self, scheduler, drain_timeout=30):
        """Runs until SIGTERM or SIGINT, drains, and ends the process."""
        signals = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *received: signals.append(received))
        self.tend(scheduler, lambda: signals, float("inf"))
        with self.lock:
            self.draining = True
            self.grant()
            for run in self.unfinished():
                if not run.started:
                    self.finish(run, "returned")
        self.tend(scheduler, lambda: not self.unfinished(), drain_timeout)
        with self.lock:
            for run in self.unfinished():
                self.finish(run, "lost")
        self.tend(scheduler, lambda: not self.remembered(), 10)
        os._exit(0)  # a thread cannot be stopped, and would hold up an ordinary exit

    def tend(self, scheduler, done, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with self.lock:
                if done():
                    return
                for address in [scheduler, *self.listed]:
                    name = parse_address(address)[3]
                    if name not in self.dialling:
                        self.dialling.add(name)
                        threading.Thread(target=self.dial, args=(address, name), daemon=True).start()
                self.grant()
                for run in self.unfinished():
                    if run.started and run.shard.link:
                        run.shard.link.send("updates", updates=[run.status()])
            time.sleep(0.5)

    def dial(self, address, name):
        link = None
        try:
            link = Link(address)
            answer = link.shake_hands(self.cluster, self.secrets)
            if answer["type"] == "directory":
                self.listed = answer["addresses"]
            else:
                self.converse(link, answer["instance"])
        except (OSError, ValueError, KeyError) as error:
            print(f"{address}: {error}", file=sys.stderr)
        finally:
            if link:
                link.close()
            time.sleep(0.5)
            self.dialling.discard(name)

    def converse(self, link, instance):
        with self.lock:
            if instance in self.links:
                return
            self.attach(link, instance)
        try:
            while True:
                message = link.receive()
                with self.lock:
                    self.handle(link, message)
        finally:
            with self.lock:
                self.detach(link)

    def attach(self, link, key):
        self.links[key] = link
        label = f"{socket.gethostname()}:{os.getpid()}"
        tasks = list(self.tasks)
        link.send("executor", id=self.id, pool=self.pool, label=label, tasks=tasks, concurrency=self.concurrency, jobs=[])
        self.grant()

    def detach(self, link):
        for tunnel in [each for each in self.links.values() if each.carrier is link]:
            self.detach(tunnel)
        self.links = {key: each for key, each in self.links.items() if each is not link}
        for run in self.unfinished():
            if run.shard.link is link and not run.started:
                self.finish(run, "returned")
        for shard in (link.shards or {}).values():
            if shard.link is link:
                shard.link = None

    def handle(self, link, message):
        getattr(self, f"on_{message['type']}", lambda *_: None)(link, message)

    def on_tunnel(self, link, message):
        tunnel = self.links.get(message["id"])
        if message.get("open"):
            self.attach(Tunnel(link, message["id"]), message["id"])
        elif tunnel and "close" in message:
            self.detach(tunnel)
        elif tunnel:
            self.handle(tunnel, message["message"])

    def on_node(self, link, message):
        for older in self.links.values():
            if older.node == message["id"]:
                older.close()
                if older.carrier:  # a tunnel has no thread of its own to do this
                    self.detach(older)
        link.node, link.shards = message["id"], self.stores[message["store"]]

    def on_nodes(self, _link, message):
        self.listed = message["addresses"]

    def on_claim(self, link, message):
        holding, refused = [], []
        for number, epoch in message["epochs"]:
            shard = link.shards[number]
            follows_last = link.node == shard.node and message["serial"] >= shard.serial
            if epoch < shard.epoch or (epoch == shard.epoch and not follows_last):
                refused.append([number, shard.epoch])
                continue
            shard.epoch, shard.node, shard.serial, shard.link = epoch, link.node, message["serial"], link
            for fence, run in shard.runs.items():
                self.report(run)
                if not run.result:
                    holding.append([number, fence, run.id])
        link.send("claimed", serial=message["serial"], holding=holding, refused=refused)

    def on_run(self, link, message):
        for dispatch in message["runs"]:
            shard = link.shards[dispatch["shard"]]
            if dispatch["epoch"] != shard.epoch or link is not shard.link:
                continue
            if dispatch["fence"] in shard.runs:
                self.report(shard.runs[dispatch["fence"]])
                continue
            run = shard.runs[dispatch["fence"]] = Run(shard, dispatch)
            if self.draining:
                self.finish(run, "returned")
            else:
                self.threads.submit(self.execute, run)

    def on_stop(self, link, message):
        shard = link.shards[message["shard"]]
        run = shard.runs.get(message["fence"])
        if run and shard.link is link:
            run.stop(message["reason"])
            if not run.started:
                self.finish(run, message["reason"])

    def on_ack(self, link, message):
        for number, fence in zip(message["work"][::2], message["work"][1::2]):
            runs = link.shards[number].runs
            if fence in runs and runs[fence].result:
                del runs[fence]

    def execute(self, run):
        with self.lock:
            if run.result:
                return
            run.started = time.monotonic()
        timer = threading.Timer(run.dispatch.get("timeout", 0) / 1000, run.stop, ["timed-out"])
        if "timeout" in run.dispatch:
            timer.start()
        try:
            text = json.dumps(self.tasks[run.dispatch["task"]](run), allow_nan=False)
            outcome = "succeeded"
            more = {"result": json.loads(text)} if len(text) <= 65536 else {"result": text[:30000], "resultCut": True}
        except BaseException as error:
            failure = {"name": type(error).__name__, "message": str(error)[:2000], "stack": traceback.format_exc()[-2000:]}
            outcome, more = "failed", {"error": failure}
        timer.cancel()
        with self.lock:
            self.finish(run, run.stop_reason or outcome, **({} if run.stop_reason else more))

    def finish(self, run, outcome, **more):
        if not run.result:
            run.result, run.ended = run.status() | {"outcome": outcome} | more, time.monotonic()
            self.report(run)

    def report(self, run):
        if run.result and run.shard.link:
            run.shard.link.send("results", results=[run.result | {"endedAgo": milliseconds_since(run.ended)}])

    def grant(self):
        for link in self.links.values():
            others = sum(run.shard.link is not link for run in self.unfinished())
            if self.draining:
                link.send("credit", window=0, others=others, draining=True)
            else:
                window = max(1, self.concurrency // len(self.links), self.concurrency - others)
                link.send("credit", window=window, others=others)

    def remembered(self):
        return [run for shards in self.stores.values() for shard in shards.values() for run in shard.runs.values()]

    def unfinished(self):
        return [run for run in self.remembered() if not run.result]
