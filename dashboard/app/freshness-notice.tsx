import type { ReactNode } from "react";
import { Notice } from "../ui/page.js";
import { lastContact, useFreshness } from "./freshness.js";
import { useStore } from "./store.js";
import { onStoreClock, stamp, tick } from "./time.js";
import { errorText, t } from "./words.js";

function Stale(): ReactNode {
  useStore(tick);
  const { at, error } = lastContact();
  const since = stamp(onStoreClock(at));
  return (
    <div className="stale">
      <Notice tone="bad">
        {t(
          `Out of date: the scheduler or its database has not answered since ${since}.`,
          `内容已过时：调度器或其数据库自 ${since} 起没有响应。`,
        )}
        {error && `\n${errorText(error.message)}`}
      </Notice>
    </div>
  );
}

/** While the page is stale, the style sheet greys all that follows this. */
export function FreshnessNotice(): ReactNode {
  const freshness = useFreshness();
  if (freshness === "stale") return <Stale />;
  return (
    freshness === "paused" && (
      <Notice tone="idle">
        {t("This page is not being refreshed, and may be out of date.", "页面没有在刷新，内容可能已过时。")}
      </Notice>
    )
  );
}
