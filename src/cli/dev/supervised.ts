/** The child's side of reloading. */
import { Session } from "node:inspector";
import { dirname, isAbsolute, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { requireInstalled } from "../../runtime/own-files.js";
import { configFiles } from "./config-files.js";
import type { FromChild, ToChild } from "./messages.js";

const OWN_FOLDER = fileURLToPath(new URL("../../", import.meta.url));
const REPORT_EVERY = 1000;

const isUsers = (path: string): boolean =>
  isAbsolute(path) && !path.includes(`${sep}node_modules${sep}`) && !path.startsWith(OWN_FOLDER);

/** What has been compiled or required. */
const cachedFiles = (): string[] => Object.keys(requireInstalled.cache).filter(isUsers);

/** Node lists the ES modules that it has loaded only to a debugger. */
function parsedFiles(): string[] {
  const urls: string[] = [];
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => urls.push(params.url));
  session.post("Debugger.enable");
  session.disconnect();
  return urls.flatMap((url) => (url.startsWith("file:") ? fileURLToPath(url) : [])).filter(isUsers);
}

export class SupervisorLink {
  /** Resolves when the supervisor wants this process to stop. */
  readonly dismissed = this.expect("stop");

  constructor() {
    process.on("disconnect", () => process.exit(1));
  }

  /** Call when the files have been loaded. Resolves, to where to listen, once the process before this one has stopped. */
  async waitForTurn(tasksFile: string): Promise<string | undefined> {
    this.send({ type: "imported", files: [...cachedFiles(), ...parsedFiles(), ...configFiles(dirname(tasksFile))] });
    // A task may import more as it runs.
    setInterval(() => this.send({ type: "imported", files: cachedFiles() }), REPORT_EVERY).unref();
    this.send({ type: "loaded" });
    return (await this.expect("start")).listen;
  }

  send(message: FromChild): void {
    process.send!({ carillon: message }, () => {});
  }

  private expect<Type extends ToChild["type"]>(type: Type): Promise<Extract<ToChild, { type: Type }>> {
    return new Promise((heard) =>
      process.on("message", (message: ToChild) => message.type === type && heard(message as never)),
    );
  }
}
