export async function register() {
  if (process.env.NEXT_RUNTIME === "nodejs") await (await import("./carillon.js")).getScheduler();
}
