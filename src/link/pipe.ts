import type { Channel } from "./channel.js";
import { Receiver } from "./receiver.js";

/** The two ends of a channel within one process. */
export function pipe(): [Channel, Channel] {
  const left: Receiver = new Receiver((reason) => ends[0].close(reason));
  const right: Receiver = new Receiver((reason) => ends[1].close(reason));
  const ends: [Channel, Channel] = [pipeEnd(left, right), pipeEnd(right, left)];
  return ends;
}

function pipeEnd(own: Receiver, other: Receiver): Channel {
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
