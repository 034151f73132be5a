/** Controls whose value is in the address. */
import { type ReactNode, useEffect, useRef, useState } from "react";
import { useRead } from "../app/queries.js";
import { refine, refined, useRoute } from "../app/route.js";
import { t } from "../app/words.js";
import { Text, type TextProps } from "./fields.js";

const TYPING_PAUSE = 250;

/** The value once it has stopped changing. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** Only typing writes to the address. A field that echoed what it had read there could undo a newer link, or Back. */
export function Filter({ name, ...field }: Omit<TextProps, "value" | "onChange"> & { name: string }): ReactNode {
  const inAddress = useRoute().params[name];
  const [text, setText] = useState(inAddress);
  const applied = useRef(inAddress);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  useEffect(() => {
    if (inAddress === applied.current) return;
    applied.current = inAddress;
    clearTimeout(timer.current);
    setText(inAddress);
  }, [inAddress]);
  const type = (typed: string | undefined): void => {
    const value = typed?.trim() || undefined;
    setText(typed);
    clearTimeout(timer.current);
    if (value === applied.current) return;
    timer.current = setTimeout(() => {
      applied.current = value;
      refine({ [name]: value });
    }, TYPING_PAUSE);
  };
  return <Text type="search" value={text} onChange={type} {...field} />;
}

export function useGroupNames(): string[] {
  return useRead("groups.list", { limit: 1000 }, "never").data?.items.map((group) => group.name) ?? [];
}

export function GroupFilter(): ReactNode {
  return <Filter name="group" label={t("Group", "分组")} suggestions={useGroupNames()} />;
}

export function PoolFilter(): ReactNode {
  const pools = useRead("executors.list", {}, "never").data?.flatMap((each) => each.pool ?? []);
  return <Filter name="pool" label={t("Pool", "执行器池")} suggestions={pools} />;
}

/** The first choice is the default, and is left out of the address. */
export function Tabs({ name, choices }: { name: string; choices: [value: string, label: string][] }): ReactNode {
  const chosen = useRoute().params[name] ?? choices[0]![0];
  return (
    <div className="tabs">
      {choices.map(([value, label], i) => (
        <a key={value} href={refined({ [name]: i > 0 ? value : undefined })} aria-current={value === chosen}>
          {label}
        </a>
      ))}
    </div>
  );
}
