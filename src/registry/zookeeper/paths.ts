/** The layout of the registry: `<chroot>/job_registry[@<cluster>]/<pool>/address-NNNNNNNNNN`. */

export const ENTRY_PREFIX = "address-";

/** ZooKeeper checks UTF-16 units and forbids surrogates, so everything past U+FFFF is out, emoji included. */
const FORBIDDEN = /^\.\.?$|[/\p{Cc}\p{Cs}\p{Co}\u{FFF0}-\u{10FFFF}]/gu;

export function isLegalNodeName(name: string): boolean {
  return name.search(FORBIDDEN) < 0;
}

/** Percent-encodes what ZooKeeper forbids, and a percent sign only where it would read as an escape. */
export function encodeNodeName(text: string): string {
  return text
    .replace(/%(?=[\dA-F]{2})/g, "%25")
    .replace(FORBIDDEN, (found) => Buffer.from(found).toString("hex").toUpperCase().replace(/../g, "%$&"));
}

export function decodeNodeName(name: string): string {
  return name.replace(/(?:%[\dA-F]{2})+/g, (escapes) => Buffer.from(escapes.replaceAll("%", ""), "hex").toString());
}

export function registryRoot(chroot: string, cluster: string): string {
  return `${chroot}/job_registry${cluster === "default" ? "" : `@${encodeNodeName(cluster)}`}`;
}
