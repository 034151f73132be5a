import { styleText } from "node:util";
import { pino } from "pino";
import { printable } from "./printable.js";

type LogMethod = (fields: object, message: string) => void;

/** A pino logger fits. Messages are whole sentences; fields repeat their facts for machines. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export const LOG_FORMATS = ["text", "json"] as const;

export interface LoggerOptions {
  level: (typeof LOG_LEVELS)[number];
  /** Text on a terminal and JSON elsewhere, if left out. */
  format?: (typeof LOG_FORMATS)[number];
  stream?: NodeJS.WriteStream;
}

const COLOURS = { debug: "gray", info: "green", warn: "yellow", error: "red" } as const;

export function createLogger({ level, format, stream = process.stderr }: LoggerOptions): Logger {
  const paint = (colour: Parameters<typeof styleText>[0], text: string): string =>
    stream.isTTY && stream.hasColors() ? styleText(colour, text) : text;
  const asText = (line: string): void => {
    const entry = JSON.parse(line) as { time: string; level: keyof typeof COLOURS; msg: string };
    const head = `${paint("gray", entry.time.slice(11))} ${paint(COLOURS[entry.level], entry.level.padEnd(5))}`;
    stream.write(`${head} ${printable(entry.msg)}\n`);
  };
  return pino(
    { level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (name) => ({ level: name }) } },
    (format ?? (stream.isTTY ? "text" : "json")) === "text" ? { write: asText } : stream,
  );
}
