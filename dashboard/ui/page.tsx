/** The parts that every page is built from. */
import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef } from "react";
import { formatPath } from "../../src/model/errors.js";
import { ApiError } from "../app/api.js";
import { useFreshness } from "../app/freshness.js";
import { errorText, t, type Tone } from "../app/words.js";
import { useShownComplaints } from "./complaints.js";

interface PageProps {
  title: string;
  above?: ReactNode;
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, above, lead, actions, children }: PageProps): ReactNode {
  const heading = useRef<HTMLHeadingElement>(null);
  // As after a real page load, the keyboard and a screen reader start from the heading.
  useEffect(() => {
    heading.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, []);
  useEffect(() => void (document.title = `${title} · Carillon`), [title]);
  return (
    <>
      <header className="page-head">
        <div>
          {above && <div className="above">{above}</div>}
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {lead && <div className="lead">{lead}</div>}
        </div>
        <div className="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Section(props: { title: string; aside?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <section aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <div className="actions">{props.aside}</div>
      </header>
      {props.children}
    </section>
  );
}

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      {children}
    </div>
  );
}

/** Says what no field on the page says. */
export function Problem({ error }: { error: Error | null }): ReactNode {
  const shown = useShownComplaints();
  if (!error) return null;
  const issues = error instanceof ApiError ? error.issues : [];
  const lines = issues.map(({ path, message }) =>
    shown.includes(message)
      ? t("Correct what is marked.", "请修正标出的内容。")
      : [formatPath(path), errorText(message)].filter(Boolean).join(": "),
  );
  return <Notice tone="bad">{[...new Set(lines)].join("\n") || errorText(error.message)}</Notice>;
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <div className="empty">{children}</div>;
}

export function Loading(): ReactNode {
  return (
    <p className="loading" aria-busy>
      {t("Loading…", "加载中…")}
    </p>
  );
}

/** When a refresh fails, or the answer is for an earlier input, it stays on the page in grey. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  // One notice above the page says it for every part that still has something to show.
  const isTold = useFreshness() === "stale" && query.error?.code === "unavailable" && query.data !== undefined;
  return (
    <>
      <Problem error={isTold ? null : query.error} />
      {(query.isRefetchError || query.isPlaceholderData) && <i className="outdated" hidden />}
      {query.data !== undefined && children(query.data)}
      {query.isLoading && <Loading />}
    </>
  );
}

/** Those with no value are left out. */
export function Facts({ of }: { of: [label: string, value: ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {of
        .filter(([, value]) => Boolean(value))
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
