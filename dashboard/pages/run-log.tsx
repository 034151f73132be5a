import { Fragment, type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import type { Run } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { clockTime } from "../app/time.js";
import { isOpen, t } from "../app/words.js";
import { Empty, Loaded, Section } from "../ui/page.js";

const NEAR_THE_END = 24;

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
              {lines.map(({ attempt, at, level, message }, i) => (
                <Fragment key={i}>
                  {run.attempt > 1 && attempt !== lines[i - 1]?.attempt && (
                    <h3>{t(`Attempt ${attempt}`, `第 ${attempt} 次尝试`)}</h3>
                  )}
                  <div data-level={level}>
                    <time title={at}>{clockTime(at) + at.slice(19, 23)}</time>
                    <span>{level}</span>
                    <span>{message}</span>
                  </div>
                </Fragment>
              ))}
            </div>
          )
        }
      </Loaded>
    </Section>
  );
}
