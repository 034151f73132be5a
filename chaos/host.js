// Loaded ahead of each process, to give it a host of its own: a clock that may be wrong, and routes through proxies.
import net from "node:net";

const { clockError, routes } = JSON.parse(process.env.CHAOS_HOST);

// The tasks record the true time.
const TrueDate = (globalThis.TrueDate = Date);

if (clockError !== 0) {
  const now = () => TrueDate.now() + clockError;
  globalThis.Date = new Proxy(TrueDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
}

// A listener has one address for all who dial it, so a proxy for each pair can only be put in at the dialler's end.
const { connect } = net;
net.connect = (options, ...rest) =>
  connect(options?.port in routes ? { ...options, port: routes[options.port] } : options, ...rest);
