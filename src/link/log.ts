/** What both ends of a link know about an attempt's log. */
import type { LogLimits, LogLine } from "./messages.js";

/** The limits of a log that is sent whole in every report. They are low, since each report rewrites it. */
export const WHOLE_LOG_LIMITS: LogLimits = { lines: 1000, bytes: 64 * 1024 };

/** The most that a node may ask for. Such a log still fits one message. */
export const HIGHEST_LOG_LIMITS: LogLimits = { lines: 100_000, bytes: 16 * 1024 * 1024 };

/** The line that stands for those that were cut. */
export const cutMark = (after: number, count: number): LogLine => [
  after,
  "warn",
  `[cut: ${count} lines are left out here]`,
];
