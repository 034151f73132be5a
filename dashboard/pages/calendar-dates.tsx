/** Fields that take dates as people have them: pasted from a spreadsheet or a notice, or in a file. */
import { type ReactNode, useRef, useState } from "react";
import { type DayKind, type Days, isIcs, LONGEST_DAYS_TEXT, readDays } from "../../src/files/days/index.js";
import { now } from "../app/time.js";
import { counted, errorText, t } from "../app/words.js";
import { Field, Lines } from "../ui/fields.js";

export type Dates = Record<DayKind, string[]>;

const NOTES_SHOWN = 5;

const read = (text: string, kind: DayKind): Promise<Days> => readDays(text, kind, new Date(now()).getUTCFullYear());

const union = (...all: Dates[]): Dates => ({
  holidays: [...new Set(all.flatMap((each) => each.holidays))].sort(),
  makeUp: [...new Set(all.flatMap((each) => each.makeUp))].sort(),
});

function summaryOf({ holidays, makeUp, notes }: Days): string {
  const counts = [
    holidays.length > 0 && counted(holidays.length, "holiday", "个节假日"),
    makeUp.length > 0 && counted(makeUp.length, "make-up day", "个调休上班日"),
  ];
  const more = notes.length - NOTES_SHOWN;
  return [
    counts.filter(Boolean).join(t(" and ", "和 ")),
    ...notes.slice(0, NOTES_SHOWN).map(errorText),
    more > 0 && t(`and ${more} more`, `另有 ${more} 条`),
  ]
    .filter(Boolean)
    .join("\n");
}

/** Unlike `File.text`, it follows a byte order mark. */
function textOf(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error!);
    // No character has more than four bytes, so this much is enough to be refused as too long.
    reader.readAsText(file.slice(0, 4 * LONGEST_DAYS_TEXT + 8));
  });
}

interface ListProps {
  kind: DayKind;
  label: string;
  error: string | undefined;
  /** Read only when the field is made. */
  dates: string[];
  read: (text: string) => Promise<Days>;
  onChange: (days: Days) => void;
  onIcs: (text: string) => void;
}

function DateList({ kind, label, error, dates, read: readText, onChange, onIcs }: ListProps): ReactNode {
  const [text, setText] = useState<string | undefined>(dates.join("\n"));
  const [said, setSaid] = useState<{ hint?: string; fault?: string }>({});
  const change = (typed: string | undefined): void => {
    setText(typed);
    readText(typed ?? "").then(
      (days) => {
        setSaid({ hint: summaryOf(days) });
        onChange(days);
      },
      (fault: Error) => setSaid({ fault: fault.message }),
    );
  };
  return (
    <Lines
      label={label}
      className="dates"
      placeholder={kind === "holidays" ? "2027-01-01\n2027-10-01..2027-10-07" : "2027-10-09"}
      hint={said.hint || t("Paste a column of dates.", "可粘贴一列日期。")}
      error={said.fault ?? error}
      fault={said.fault}
      value={text}
      onChange={change}
      onPaste={(event) => {
        const pasted = event.clipboardData.getData("text");
        if (!isIcs(pasted)) return;
        event.preventDefault();
        onIcs(pasted);
      }}
    />
  );
}

interface Props {
  /** With no label for make-up days, there is no field for them, and text that marks any is refused. */
  labels: { holidays: string; makeUp?: string };
  errors: Partial<Record<DayKind, string | undefined>>;
  value: Dates;
  onChange: (value: Dates) => void;
}

export function DateFields({ labels, errors, value, onChange }: Props): ReactNode {
  // The text in one field may have days of both kinds, so what each field gives is kept apart.
  const apart = ({ holidays, makeUp }: Dates): Record<DayKind, Dates> => ({
    holidays: { holidays, makeUp: [] },
    makeUp: { holidays: [], makeUp },
  });
  const given = useRef(apart(value));
  // A file is read while the rest of the form may change.
  const latest = useRef(onChange);
  latest.current = onChange;
  const [imports, setImports] = useState(0);
  const [said, setSaid] = useState<{ hint?: string; error?: string }>({});

  const readAs = async (text: string, kind: DayKind): Promise<Days> => {
    const days = await read(text, kind);
    if (labels.makeUp || days.makeUp.length === 0) return days;
    throw new Error(t("It has make-up days; choose the kind Working days.", "其中有调休上班日；请选择“工作日”类型。"));
  };
  const add = async (text: string | Promise<string>, kind: DayKind): Promise<void> => {
    try {
      const days = await readAs(await text, kind);
      const all = union(given.current.holidays, given.current.makeUp, days);
      given.current = apart(all);
      latest.current(all);
      setImports((count) => count + 1);
      const isEmpty = days.holidays.length + days.makeUp.length === 0;
      setSaid(
        isEmpty
          ? { error: `${t("It has no date.", "其中没有日期。")}\n${summaryOf(days)}` }
          : { hint: summaryOf(days) },
      );
    } catch (error) {
      setSaid({ error: (error as Error).message });
    }
  };
  const list = (kind: DayKind, label: string): ReactNode => (
    <DateList
      kind={kind}
      label={label}
      error={errors[kind]}
      dates={value[kind]}
      read={(text) => readAs(text, kind)}
      onIcs={(text) => void add(text, kind)}
      onChange={(days) => {
        given.current[kind] = days;
        latest.current(union(given.current.holidays, given.current.makeUp));
      }}
    />
  );
  return (
    <>
      <div className="form halves" key={imports}>
        {list("holidays", labels.holidays)}
        {labels.makeUp && list("makeUp", labels.makeUp)}
      </div>
      <Field
        label={t("Add from a file", "从文件添加")}
        hint={said.hint ?? t("An .ics file, or a list of dates.", ".ics 文件或日期列表。")}
        error={said.error}
      >
        {(wiring) => (
          <input
            type="file"
            accept=".ics,.csv,.tsv,.txt"
            onChange={({ target }) => {
              const file = target.files?.[0];
              if (file) void add(textOf(file), "holidays").then(() => (target.value = ""));
            }}
            {...wiring}
          />
        )}
      </Field>
    </>
  );
}
