import type { Issue } from "../../src/model/errors.js";

/** Gives a field the value of one key of an object, the way to change it, and the scheduler's complaint about it. */
type Binding<T> = <Key extends keyof T>(
  key: Key,
) => {
  value: T[Key];
  onChange: (value: T[Key] | undefined) => void;
  error: string | undefined;
};

export type Bound<T> = Binding<T> & {
  /** The same for the object under a key, which is `empty` while it has nothing in it. */
  within<Key extends keyof T>(key: Key, empty?: T[Key]): Bound<NonNullable<T[Key]>>;
};

/** Those of the issues that are at or below `path`, with paths that start from there. */
export function issuesAt(issues: Issue[] = [], ...path: Issue["path"]): Issue[] {
  return issues
    .filter((issue) => path.every((key, i) => issue.path[i] === key))
    .map((issue) => ({ ...issue, path: issue.path.slice(path.length) }));
}

export function binder<T extends object>(whole: T, setWhole: (whole: T) => void, issues: Issue[] = []): Bound<T> {
  const bind: Binding<T> = (key) => ({
    value: whole[key],
    onChange: (value) => setWhole({ ...whole, [key]: value }),
    error: issuesAt(issues, key as string)[0]?.message,
  });
  const within: Bound<T>["within"] = (key, empty) => {
    const set = (inner: T[typeof key] & object): void =>
      bind(key).onChange(Object.values(inner).some((value) => value !== undefined) ? inner : empty);
    return binder((whole[key] ?? empty ?? {}) as T[typeof key] & object, set, issuesAt(issues, key as string));
  };
  return Object.assign(bind, { within });
}
