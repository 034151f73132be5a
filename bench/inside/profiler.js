// Preloaded by --profile. One SIGUSR2 starts V8's profiler and the next writes its file, so set-up stays out of it.
import { writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { isMainThread } from "node:worker_threads";

async function toggle() {
  running = !running;
  if (running) {
    await session.post("Profiler.enable");
    await session.post("Profiler.start");
    console.log("profile started");
  } else {
    const { profile } = await session.post("Profiler.stop");
    writeFileSync(process.env.BENCH_PROFILE, JSON.stringify(profile));
    console.log("profile written");
  }
}

let running = false;
const session = new Session();
if (isMainThread) {
  session.connect();
  process.on("SIGUSR2", () => void toggle());
}
