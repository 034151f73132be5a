import { type MouseEvent, type ReactNode, useState } from "react";
import { refined, useRoute } from "../app/route.js";
import { t } from "../app/words.js";
import { Empty } from "./page.js";

/**
 * `kind` names classes: `cut` has a width past which its text is cut, `wide` takes spare room and cuts its text, and
 * `minor` goes in a narrow window. There, a row can be opened to show all of these whole.
 */
export type Column<Row> = [head: ReactNode, cell: (row: Row) => ReactNode, kind?: string];

interface TableProps<Row> {
  rows: Row[];
  keyOf: (row: Row) => string | number;
  columns: (Column<Row> | false)[];
  empty: ReactNode;
}

const mayBeHidden = <Row,>([, , kind = ""]: Column<Row>): boolean => /\b(cut|wide|minor)\b/.test(kind);

/** For a window so wide that rows cannot be opened. */
function titleIfCut({ currentTarget: cell }: MouseEvent<HTMLElement>): void {
  cell.title = cell.scrollWidth > cell.clientWidth ? cell.innerText : "";
}

function TableRow<Row>({ row, columns }: { row: Row; columns: Column<Row>[] }): ReactNode {
  const [open, setOpen] = useState(false);
  const hidden = columns.filter(mayBeHidden);
  return (
    <>
      <tr>
        {hidden.length > 0 && (
          <td className="opener">
            <button
              type="button"
              aria-label={t("Details", "详情")}
              aria-expanded={open}
              onClick={() => setOpen(!open)}
            />
          </td>
        )}
        {columns.map(([, cell, kind], i) => (
          <td key={i} className={kind} onMouseEnter={titleIfCut}>
            {cell(row)}
          </td>
        ))}
      </tr>
      {open && (
        <tr className="opened">
          <td colSpan={columns.length + 1}>
            <dl>
              {hidden.map(([head, cell], i) => (
                <div key={i}>
                  <dt>{head}</dt>
                  <dd>{cell(row)}</dd>
                </div>
              ))}
            </dl>
          </td>
        </tr>
      )}
    </>
  );
}

export function Table<Row>({ rows, keyOf, columns, empty }: TableProps<Row>): ReactNode {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {shown.some(mayBeHidden) && <th className="opener" />}
            {shown.map(([head, , kind], i) => (
              <th key={i} scope="col" className={kind}>
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <TableRow key={keyOf(row)} row={row} columns={shown} />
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
