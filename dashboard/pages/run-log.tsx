import { Fragment, memo, type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import type { Output, Run } from "../app/model.js";
import { preferences } from "../app/preferences.js";
import { useRead } from "../app/queries.js";
import { useStore } from "../app/store.js";
import { clockTime } from "../app/time.js";
import { isOpen, t } from "../app/words.js";
import { Empty, Loaded, Section } from "../ui/page.js";

type Lines = Output<"runs.logs">;

const NEAR_THE_END = 24;
const BLOCK_LINES = 200;
const CUT_MARK = /^\[cut: (\d+) lines /;

/** Groups lines by their numbers in their attempt, cut ones included, so that a block stays as it is while the log grows. */
function blocksOf(lines: Lines): [key: string, lines: Lines][] {
  const blocks = new Map<string, Lines>();
  let number = 0;
  for (const [i, line] of lines.entries()) {
    if (line.attempt !== lines[i - 1]?.attempt) number = 0;
    const key = `${line.attempt} ${Math.floor(number / BLOCK_LINES)}`;
    if (!blocks.get(key)?.push(line)) blocks.set(key, [line]);
    number += Number(CUT_MARK.exec(line.message)?.[1] ?? 1);
  }
  return [...blocks];
}

const areSame = (a: Lines, b: Lines): boolean =>
  a.length === b.length && a.every(({ at, message }, i) => at === b[i]!.at && message === b[i]!.message);

/** Drawn again only when it changes, and laid out only when it is in view. */
const Block = memo(
  function Block({ lines }: { lines: Lines }): ReactNode {
    useStore(preferences);
    // Formatting a time is slow, and many lines share their second.
    const seconds = [...new Set(lines.map(({ at }) => at.slice(0, 19)))];
    const shown = new Map(seconds.map((second) => [second, clockTime(`${second}Z`)]));
    return (
      <div style={{ containIntrinsicBlockSize: `auto ${lines.length}lh` }}>
        {lines.map(({ at, level, message }, i) => (
          <div key={i} data-level={level}>
            <time title={at}>{shown.get(at.slice(0, 19)) + at.slice(19, 23)}</time>
            <span>{level}</span>
            <span>{message}</span>
          </div>
        ))}
      </div>
    );
  },
  (a, b) => areSame(a.lines, b.lines),
);

export function RunLog({ run }: { run: Run }): ReactNode {
  const query = useRead("runs.logs", { id: run.id }, isOpen(run) ? "fast" : "never");
  // The last lines arrive with the result, when polling has stopped.
  const { refetch } = query;
  useEffect(() => void refetch(), [run.finishedAt, refetch]);

  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [query.data]);

  return (
    <Section title={t("Log", "日志")}>
      <Loaded query={query}>
        {(lines) =>
          lines.length === 0 ? (
            <Empty>{t("Nothing has been logged.", "没有日志。")}</Empty>
          ) : (
            <div
              ref={box}
              className="log"
              role="log"
              tabIndex={0}
              onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
                following.current = scrollHeight - scrollTop - clientHeight < NEAR_THE_END;
              }}
            >
              {blocksOf(lines).map(([key, block], i, blocks) => {
                const { attempt } = block[0]!;
                return (
                  <Fragment key={key}>
                    {run.attempt > 1 && attempt !== blocks[i - 1]?.[1][0]!.attempt && (
                      <h3>{t(`Attempt ${attempt}`, `第 ${attempt} 次尝试`)}</h3>
                    )}
                    <Block lines={block} />
                  </Fragment>
                );
              })}
            </div>
          )
        }
      </Loaded>
    </Section>
  );
}
