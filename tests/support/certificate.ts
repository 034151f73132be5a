import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { tempDir } from "./cleanup.js";

/** A new self-signed certificate for 127.0.0.1 or the given name, which is also its own authority. */
export function makeCertificate(name = "IP:127.0.0.1"): { cert: string; key: string } {
  const cwd = tempDir();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=t";
  execFileSync("openssl", [...request.split(" "), "-addext", `subjectAltName=${name}`], { cwd, stdio: "pipe" });
  return { cert: readFileSync(`${cwd}/cert`, "utf8"), key: readFileSync(`${cwd}/key`, "utf8") };
}
