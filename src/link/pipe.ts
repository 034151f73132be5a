import type { Channel } from "./channel.js";
import { Inbox } from "./inbox.js";

/** The two ends of a channel within one process. */
export function pipe(): [Channel, Channel] {
  const left: Inbox = new Inbox((reason) => ends[0].close(reason));
  const right: Inbox = new Inbox((reason) => ends[1].close(reason));
  const ends: [Channel, Channel] = [pipeEnd(left, right), pipeEnd(right, left)];
  return ends;
}

function pipeEnd(own: Inbox, other: Inbox): Channel {
  return {
    peer: "this process",
    send: (text) => other.push(text),
    close(reason) {
      own.discard(reason);
      other.end(reason);
    },
    listen: (handlers) => own.listen(handlers),
  };
}
