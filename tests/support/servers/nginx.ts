import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { TestProcess } from "../process.js";
import { programPath } from "../programs.js";
import { type Server, startServer, unprivilegedHome } from "./server.js";

/** nginx with one server on a free port. `locations` go inside its block. */
export function startNginx(locations: string): Promise<Server> {
  const home = unprivilegedHome();
  const url = (port: number): string => `http://127.0.0.1:${port}`;
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  return startServer({
    folder: home.cwd,
    launch(port) {
      const server = `server { listen 127.0.0.1:${port}; location = /whose { return 200 "${home.cwd}"; } ${locations} }`;
      const main = "daemon off; master_process off; pid pid; error_log stderr notice; events {}";
      writeFileSync(join(home.cwd, "nginx.conf"), `${main} http { access_log off; ${temporary.join(" ")} ${server} }`);
      return new TestProcess(programPath("nginx"), ["-p", home.cwd, "-c", "nginx.conf", "-e", "stderr"], home);
    },
    url,
    readyLine: /getrlimit/,
    async verify(port) {
      if ((await (await fetch(`${url(port)}/whose`)).text()) !== home.cwd) throw new Error("another server answered");
    },
    shutDownSignal: "SIGTERM",
    discardSignal: "SIGKILL",
  });
}
