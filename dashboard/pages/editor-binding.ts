import type { Issue } from "../../src/model/errors.js";

/** Gives a field the value of one key of an object, the way to change it, and the scheduler's complaint about it. */
export type Bound<T> = <Key extends keyof T>(
  key: Key,
) => {
  value: T[Key];
  onChange: (value: T[Key] | undefined) => void;
  error: string | undefined;
};

export function binder<T extends object>(whole: T, setWhole: (whole: T) => void, issues: Issue[] = []): Bound<T> {
  return (key) => ({
    value: whole[key],
    onChange: (value) => setWhole({ ...whole, [key]: value }),
    error: issues.find(({ path }) => path[0] === key)?.message,
  });
}
