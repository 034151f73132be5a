/** The scheduler writes its messages in English, for logs and scripts too. These are the page's Chinese for them. */
import { ALERTS, SUMMARIES } from "./alerts.js";
import { DELIVERY_FAILURES } from "./deliveries.js";
import { ERRORS } from "./errors.js";
import type { Phrases } from "./phrases.js";

/** Text that no phrase fits is left as it is. */
function translator(phrases: Phrases): (text: string) => string {
  const rules = phrases.map(([english, chinese]) => {
    const parts = english.split(/(\{\*?\})/);
    const source = parts.map((part, i) => (i % 2 === 1 ? "(.*?)" : part.replace(/[^\w\s]/g, "\\$&"))).join("");
    return { pattern: new RegExp(`^${source}$`), gaps: parts.filter((_part, i) => i % 2 === 1), chinese };
  });
  return function translate(text): string {
    for (const { pattern, gaps, chinese } of rules) {
      const found = pattern.exec(text);
      if (!found) continue;
      return chinese.replace(/\$(\d)/g, (_mark, n: number) =>
        gaps[n - 1] === "{*}" ? translate(found[n]!) : found[n]!,
      );
    }
    return text;
  };
}

export const errorInChinese = translator(ERRORS);
export const deliveryFailureInChinese = translator(DELIVERY_FAILURES);
export const alertInChinese = translator(ALERTS);

const eventInChinese = translator(SUMMARIES);

/** A summary is of one job, or else counts: "2 jobs failed, 1 one-off task timed out". */
export function summaryInChinese(summary: string): string {
  const counts = summary.split(", ");
  if (!counts.every((count) => /^[\d,]+ (job|one-off task)s? /.test(count))) return eventInChinese(summary);
  return counts
    .map((count) =>
      eventInChinese(count)
        .replace(/ jobs? /, " 个作业")
        .replace(/ one-off tasks? /, " 个一次性任务"),
    )
    .join("，");
}
