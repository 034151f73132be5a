/** Which cron read the crontabs; undefined if the user has not said. */
export type CronKind = "debian" | "cronie" | undefined;

export interface CrontabFile {
  path: string;
  /** Whose crontab it is. Undefined for a system crontab, in which each line names its user. */
  owner: string | undefined;
}

/** One line that runs a command. */
export interface Entry {
  /** Its file and line, as `/etc/crontab:12`. */
  where: string;
  file: string;
  /** A Carillon cron expression or macro that means what the line's did. */
  cron: string;
  user: string;
  command: string;
  /** What followed an unescaped %. */
  input: string;
  /** As they stood at this line. */
  variables: Readonly<Record<string, string>>;
  /** The comment lines just above it. */
  comments: string[];
}

/** A line that cron would not read, or that cannot be imported until the user says what it means. */
export class BadLine extends Error {}

/** Adds a remark about the line that is being read to the report. */
export type Remark = (text: string) => void;

/** Loose enough for directory services' names, and tight enough to tell a user from most commands. */
export const USER_NAME = /^\w[\w.@\\-]*\$?$/;
