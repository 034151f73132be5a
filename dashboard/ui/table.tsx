import type { ReactNode } from "react";
import { refined, useRoute } from "../app/route.js";
import { t } from "../app/words.js";
import { Empty } from "./page.js";

/** `kind` names classes: `wide` takes spare room and cuts its text, `minor` goes in a narrow window. */
export type Column<Row> = [head: ReactNode, cell: (row: Row) => ReactNode, kind?: string];

interface TableProps<Row> {
  rows: Row[];
  keyOf: (row: Row) => string | number;
  columns: (Column<Row> | false)[];
  empty: ReactNode;
}

export function Table<Row>({ rows, keyOf, columns, empty }: TableProps<Row>): ReactNode {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {shown.map(([head, , kind], i) => (
              <th key={i} scope="col" className={kind}>
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(([, cell, kind], i) => (
                <td key={i} className={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const PAGE_SIZE = 50;

/** The cursor is in the address, so the browser's Back gives the page before. */
export function Pager({ next }: { next: string | null }): ReactNode {
  const { cursor } = useRoute().params;
  if (!cursor && !next) return null;
  return (
    <div className="pager" onClick={({ target }) => target instanceof HTMLAnchorElement && scrollTo(0, 0)}>
      {cursor && <a href={refined({})}>← {t("First page", "第一页")}</a>}
      {next && <a href={refined({ cursor: next })}>{t("Next page", "下一页")} →</a>}
    </div>
  );
}
